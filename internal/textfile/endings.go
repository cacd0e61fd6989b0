package textfile

import (
	"bytes"

	"golang.org/x/text/transform"
)

// lineEndings turns CRLF, and the CR CR LF of a doubly converted file, into LF.
// A lone CR ends a line only until an LF has been seen: in a file that has LFs
// it is data, such as part of a traced string.
type lineEndings struct{ seenLF bool }

// maxReturns bounds the run of CRs that can belong to one line ending.
const maxReturns = 3

func (l *lineEndings) Reset() { l.seenLF = false }

func (l *lineEndings) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		rest := src[read:]
		if rest[0] != '\r' {
			plain, _, _ := bytes.Cut(rest, []byte{'\r'})
			n := copy(dst[written:], plain)
			l.seenLF = l.seenLF || bytes.IndexByte(plain[:n], '\n') >= 0
			written, read = written+n, read+n
			continue
		}
		after := bytes.TrimLeft(rest[:min(len(rest), maxReturns+1)], "\r")
		switch {
		case len(after) == 0 && len(rest) <= maxReturns && !atEOF:
			return written, read, transform.ErrShortSrc
		case len(after) > 0 && after[0] == '\n':
			read++
			continue
		case l.seenLF && len(rest) > 1:
			dst[written] = '\r'
		default:
			dst[written] = '\n'
		}
		written, read = written+1, read+1
	}
	return written, read, nil
}
