package value

import "bytes"

// glob matches like the kernel's filters: * ? [a-z] [!a-z] and \ to escape, with no special role for /.
func glob(pattern, b []byte, cut bool) truth {
	p, i, star, resume := 0, 0, -1, 0
	for i < len(b) {
		if p < len(pattern) && pattern[p] == '*' {
			p++
			star, resume = p, i
		} else if size, ok := matchByte(pattern[p:], b[i]); ok {
			p, i = p+size, i+1
		} else if star >= 0 {
			resume++
			p, i = star, resume
		} else {
			return no
		}
	}
	matched := len(bytes.TrimLeft(pattern[p:], "*")) == 0
	openEnded := matched && (p < len(pattern) || star == len(pattern))
	switch {
	case !cut || openEnded:
		return truthOf(matched)
	case matched && star < 0:
		return no
	}
	return unknown
}

// matchByte tests c against the first element of pattern and returns that element's size.
func matchByte(pattern []byte, c byte) (size int, ok bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	case pattern[0] != '[':
		return 1, pattern[0] == c
	}
	first := 1
	negated := len(pattern) > 1 && pattern[1] == '!'
	if negated {
		first++
	}
	for i := first; i < len(pattern); i++ {
		low, high := pattern[i], pattern[i]
		if low == ']' && i > first {
			return i + 1, ok != negated
		}
		if i+2 < len(pattern) && pattern[i+1] == '-' && pattern[i+2] != ']' {
			i += 2
			high = pattern[i]
		}
		ok = ok || low <= c && c <= high
	}
	return 1, c == '['
}
