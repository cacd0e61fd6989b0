// Package glob matches function names, in which stars and brackets can also stand for themselves.
package glob

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Is reports whether pattern has a wildcard: *, ? or [...]. A star that
// belongs to a pointer type, as in main.(*T).M or f(char*), is not one.
func Is(pattern string) bool {
	for i := range len(pattern) {
		if c := pattern[i]; c == '?' || c == '*' && !isPointerStar(pattern, i) || c == '[' && classEnd(pattern, i) > 0 {
			return true
		}
	}
	return false
}

func isPointerStar(pattern string, i int) bool {
	before, after := pattern[:i], pattern[i+1:]
	if strings.HasSuffix(before, "(") {
		return after != "" && startsName(after[0])
	}
	open := strings.LastIndexByte(before, '(')
	inParameters := open > strings.LastIndexByte(before, ')') && strings.Contains(after, ")")
	return inParameters && !strings.HasSuffix(before[:open], ".")
}

// classEnd returns the index of the bracket that closes the class opened at i, or -1.
func classEnd(pattern string, i int) int {
	if n := strings.IndexAny(pattern[i+1:], "[]"); n > 0 && pattern[i+1+n] == ']' {
		return i + 1 + n
	}
	return -1
}

// Compile returns a test of whole names.
func Compile(pattern string) (func(string) bool, error) {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok && !strings.ContainsAny(prefix, "*?[") {
		return func(name string) bool { return strings.HasPrefix(name, prefix) }, nil
	}
	compiled, err := regexp.Compile(`(?s)^` + expression(pattern) + `$`)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid glob", pattern)
	}
	return compiled.MatchString, nil
}

func expression(pattern string) string {
	var expr strings.Builder
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '*' && !isPointerStar(pattern, i):
			expr.WriteString(".*")
		case c == '?':
			expr.WriteString(".")
		case c == '[' && classEnd(pattern, i) > 0:
			// Brackets are a class, or themselves: main.Map[go.shape.*].
			inside := pattern[i+1 : classEnd(pattern, i)]
			i += len(inside) + 1
			class := regexp.QuoteMeta(inside)
			if len(inside) > 1 && (inside[0] == '!' || inside[0] == '^') {
				class = "^" + regexp.QuoteMeta(inside[1:])
			}
			fmt.Fprintf(&expr, `(?:[%s]|\[%s\])`, class, expression(inside))
		default:
			expr.WriteString(regexp.QuoteMeta(pattern[i : i+1]))
		}
	}
	return expr.String()
}

func startsName(c byte) bool { return c == '_' || c >= utf8.RuneSelf || unicode.IsLetter(rune(c)) }
