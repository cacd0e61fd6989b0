// Package textfile reads saved text, and says what to do about a file that is something else.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is matched by the error for a file that holds something else.
var ErrNotText = errors.New("not a text file")

// sniffSize is how much of the start is searched for signs of binary data.
const sniffSize = 4096

// foreign lists what is likely to be offered by mistake, and the way forward.
var foreign = [...]struct{ magic, advice string }{
	{"\x17\x08\x44tracing", "it is trace-cmd's binary data; save the output of `trace-cmd report` instead"},
	{"PERFILE2", "it is perf's binary data; save the output of `perf script` instead"},
	{"\x7fELF", "it is a program or library"},
	{"\xfd7zXZ\x00", "it is compressed with xz; unpack it first"},
	{"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
	{"BZh91AY", "it is compressed with bzip2; unpack it first"},
	{"PK\x03\x04", "it is a zip archive; unpack it first"},
	{"\xff\xfe\x00\x00", "it is UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "it is UTF-32; save it as UTF-8"},
}

// NewReader undoes gzip, and converts text that starts with a byte order mark to UTF-8. Other bytes pass
// unchanged, even if they are not UTF-8. Lines end in LF or CRLF, as a line scanner expects.
// It reads no further ahead than it must, so r may be a pipe.
func NewReader(r io.Reader) (io.Reader, error) {
	input, head, err := sniff(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unpacked, err := Gunzip(input)
		if err != nil {
			return nil, err
		}
		if input, head, err = sniff(unpacked); err != nil {
			return nil, err
		}
	}
	for _, format := range foreign {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return nil, fmt.Errorf("%w: %s", ErrNotText, format.advice)
		}
	}
	text, head, err := sniff(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		return nil, fmt.Errorf("%w: it holds binary data, or UTF-16 without a byte order mark; save text as UTF-8",
			ErrNotText)
	case bytes.IndexByte(bytes.TrimSuffix(firstLine, []byte("\r")), '\r') >= 0:
		return nil, errors.New(`its lines end in neither LF nor CRLF; convert it with tr -s '\r' '\n'`)
	}
	return text, nil
}

// sniff returns what is at hand of the start of r, and a reader for all of it.
func sniff(r io.Reader) (*bufio.Reader, []byte, error) {
	input := bufio.NewReaderSize(r, 64<<10)
	if _, err := input.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	head, err := input.Peek(min(input.Buffered(), sniffSize))
	return input, head, err
}

// Gunzip unpacks r. Its errors say that they come from the compression, not from the contents.
func Gunzip(r io.Reader) (io.Reader, error) {
	unpacked, err := gzip.NewReader(r)
	if err != nil {
		return nil, gzipError(err)
	}
	return gzipReader{unpacked}, nil
}

type gzipReader struct{ io.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error {
	return fmt.Errorf("the gzip data is cut short or damaged: %w", err)
}
