// Package text turns untrusted bytes and measurements into text that is safe to show.
package text

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// Bytes is text that may hold anything.
type Bytes interface{ ~string | ~[]byte }

const hexDigits = "0123456789abcdef"

// Escape makes s safe for a terminal. See [AppendEscaped].
func Escape(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return string(AppendEscaped(nil, s))
		}
	}
	return s
}

// AppendEscaped appends s with control characters, characters that reorder
// text and bytes that are not UTF-8 written as backslash escapes.
func AppendEscaped[T Bytes](dst []byte, s T) []byte { return appendEscaped(dst, s, false) }

// AppendQuoted is [AppendEscaped] in double quotes, with quotes and backslashes escaped too.
func AppendQuoted[T Bytes](dst []byte, s T) []byte {
	return append(appendEscaped(append(dst, '"'), s, true), '"')
}

// isPlain marks the bytes that need no escape in any form.
var isPlain = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// IsPlain reports whether s needs no escape in any form.
func IsPlain(s []byte) bool {
	const wordSize = 8
	if len(s) < wordSize {
		return plainLength(s) == len(s)
	}
	last := s[len(s)-wordSize:]
	for ; len(s) > wordSize; s = s[wordSize:] {
		if !isPlainWord(binary.LittleEndian.Uint64(s)) {
			return false
		}
	}
	return isPlainWord(binary.LittleEndian.Uint64(last))
}

// isPlainWord tests eight bytes at once. Each term sets a byte's top bit only if some byte is of its kind.
func isPlainWord(word uint64) bool {
	control := word - ' '*eachByte
	beyondTilde := word | (word + eachByte)
	quote := (word ^ '"'*eachByte) - eachByte
	backslash := (word ^ '\\'*eachByte) - eachByte
	return (control|beyondTilde|quote|backslash)&(0x80*eachByte) == 0
}

func plainLength[T Bytes](s T) int {
	for i := range len(s) {
		if !isPlain[s[i]] {
			return i
		}
	}
	return len(s)
}

func appendEscaped[T Bytes](dst []byte, s T, quoted bool) []byte {
	i := plainLength(s)
	for dst = append(dst, s[:i]...); i < len(s); {
		c, size := s[i], 1
		switch {
		case quoted && (c == '"' || c == '\\'):
			dst = append(dst, '\\', c)
		case c >= ' ' && c <= '~':
			dst = append(dst, c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		default:
			var r rune
			r, size = decodeRune(s[i:])
			if size > 1 && !steersTerminal(r) {
				dst = append(dst, s[i:i+size]...)
				break
			}
			for j := i; j < i+size; j++ {
				dst = appendHexByte(append(dst, `\x`...), s[j])
			}
		}
		i += size
	}
	return dst
}

// AppendJSON appends s as a JSON string. A byte that is not UTF-8 becomes the four characters \xNN.
func AppendJSON[T Bytes](dst []byte, s T) []byte {
	i := plainLength(s)
	for dst = append(append(dst, '"'), s[:i]...); i < len(s); {
		c, size := s[i], 1
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= ' ' && c <= '~':
			dst = append(dst, c)
		case c == '\n':
			dst = append(dst, `\n`...)
		default:
			var r rune
			r, size = decodeRune(s[i:])
			switch {
			case c >= utf8.RuneSelf && size == 1:
				dst = appendHexByte(append(dst, `\\x`...), c)
			case steersTerminal(r):
				dst = appendHexByte(appendHexByte(append(dst, `\u`...), byte(r>>8)), byte(r))
			default:
				dst = append(dst, s[i:i+size]...)
			}
		}
		i += size
	}
	return append(dst, '"')
}

// JSONString is a string that marshals by the rules of [AppendJSON].
type JSONString string

// MarshalJSON implements json.Marshaler.
func (s JSONString) MarshalJSON() ([]byte, error) { return AppendJSON(nil, s), nil }

func decodeRune[T Bytes](s T) (r rune, size int) {
	var buf [utf8.UTFMax]byte
	return utf8.DecodeRune(buf[:copy(buf[:], s)])
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

func appendHexByte(dst []byte, c byte) []byte {
	return append(dst, hexDigits[c>>4], hexDigits[c&0xf])
}
