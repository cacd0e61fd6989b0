// Package textfile reads text as people really save it.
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
const sniffSize = 256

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

// NewReader returns r's text with lines that end in "\n". It undoes gzip,
// converts UTF-16 to UTF-8, and drops a byte order mark. Other bytes pass
// unchanged, even if they are not UTF-8. It reads no further ahead than it
// must, so r may be a pipe.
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
	var decoded io.Reader = input
	switch order, wide := utf16Order(head); {
	case wide:
		decoded = transform.NewReader(input, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	case bytes.IndexByte(head, 0) >= 0:
		return nil, fmt.Errorf("%w: it holds binary data", ErrNotText)
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		if _, err := input.Discard(3); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(decoded, &lineEndings{}), nil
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

// utf16Order recognises a byte order mark, or else ASCII in every other byte.
func utf16Order(head []byte) (unicode.Endianness, bool) {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return unicode.LittleEndian, true // the mark overrides this
	}
	var little, big int
	for i := 0; i+1 < len(head); i += 2 {
		switch first, second := head[i], head[i+1]; {
		case first == 0 && second == 0:
			return unicode.LittleEndian, false
		case second == 0:
			little++
		case first == 0:
			big++
		}
	}
	if most := len(head) / 4; big > most {
		return unicode.BigEndian, true
	} else if little > most {
		return unicode.LittleEndian, true
	}
	return unicode.LittleEndian, false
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
