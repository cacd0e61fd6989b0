package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shellNewline expands to a newline, which is the last of the three characters that a shell starts IFS with.
// printf cannot give one, because a command's output loses its final newlines.
const shellNewline = `"${IFS#??}"`

// ShellQuote returns s as one word of a POSIX shell. The word is safe to show: what [Escape] would escape is left
// for the shell to produce.
func ShellQuote(s string) string {
	if s != "" && !strings.ContainsFunc(s, needsQuotes) {
		return s
	}
	var word strings.Builder
	for {
		start, size := firstUnprintable(s)
		if start > 0 || s == "" {
			word.WriteString("'" + strings.ReplaceAll(s[:start], "'", `'\''`) + "'")
		}
		if size > 0 {
			word.WriteString(shellExpansion(s[start : start+size]))
		}
		s = s[start+size:]
		if s == "" {
			return word.String()
		}
	}
}

func needsQuotes(r rune) bool {
	return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,@%+", r)
}

// firstUnprintable finds the first character that must not reach a terminal. With none, it returns len(s) and 0.
func firstUnprintable(s string) (start, size int) {
	for start < len(s) {
		r, size := utf8.DecodeRuneInString(s[start:])
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			return start, size
		}
		start += size
	}
	return len(s), 0
}

// shellExpansion returns printable text that a shell expands to the character.
func shellExpansion(character string) string {
	if character == "\n" {
		return shellNewline
	}
	var octal strings.Builder
	for _, c := range []byte(character) {
		fmt.Fprintf(&octal, `\%03o`, c)
	}
	return `"$(printf '` + octal.String() + `')"`
}
