package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func readAll(r io.Reader) (string, error) {
	clean, err := NewReader(r)
	if err != nil {
		return "", err
	}
	var content strings.Builder
	lines := bufio.NewScanner(clean)
	for lines.Scan() {
		content.WriteString(lines.Text() + "\n")
	}
	return content.String(), lines.Err()
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	clean := strings.Repeat("first line\n\nnaïve 😀\n", 1000)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, saved := range map[string]string{
		"clean":          clean,
		"BOM":            "\ufeff" + clean,
		"CRLF":           crlf,
		"UTF-16LE":       wide("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16BE":       wide("\ufeff"+crlf, binary.BigEndian),
		"gzip":           packed(clean),
		"gzip in parts":  packed(clean[:100]) + packed(clean[100:]),
		"gzip of UTF-16": packed(wide("\ufeff"+crlf, binary.LittleEndian)),
	} {
		for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
			if got, err := readAll(r); err != nil || got != clean {
				t.Errorf("%s: got %.40q, %v", name, got, err)
			}
		}
	}
}

func TestDataIsLeftAlone(t *testing.T) {
	for _, text := range []string{"", "a\n", "a\nb\rc\n", "latin \xe9\n"} {
		if got, err := readAll(strings.NewReader(text)); err != nil || got != text {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"PERFILE2\x68\x00":                    "perf script",
		packed("\x17\x08\x44tracing6"):        "trace-cmd report",
		"\xfd7zXZ\x00\x00":                    "xz",
		wide("libc:malloc", binary.BigEndian): "UTF-16 without a byte order mark",
		"abc\x00\x00\x00\x01":                 "binary",
	} {
		if _, err := readAll(strings.NewReader(content)); !errors.Is(err, ErrNotText) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want mention of %q", content, err, want)
		}
	}
}

func TestOtherLineEndingsAreRefused(t *testing.T) {
	for _, content := range []string{"one\rtwo\r", "one\r\r\ntwo\r\r\n", wide("\ufeffone\rtwo", binary.LittleEndian)} {
		if _, err := readAll(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), "neither LF nor CRLF") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestCutGzipGivesItsStartAndAnError(t *testing.T) {
	whole := packed("one\ntwo\n")
	got, err := readAll(strings.NewReader(whole[:len(whole)-4]))
	if got != "one\ntwo\n" || err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %q, %v", got, err)
	}
}
