package events

import (
	"math"
	"strings"
)

// A cursor consumes the columns of a line from left to right.
type cursor struct {
	text string
	at   int
}

func isDigit(b byte) bool { return b-'0' < 10 }

func (c *cursor) done() bool   { return c.at >= len(c.text) }
func (c *cursor) rest() string { return c.text[c.at:] }

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.done() {
		return 0
	}
	return c.text[c.at]
}

func (c *cursor) take(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) takeString(s string) bool {
	if !strings.HasPrefix(c.rest(), s) {
		return false
	}
	c.at += len(s)
	return true
}

// spaces skips spaces, and reports whether there were any.
func (c *cursor) spaces() bool {
	rest, n := c.rest(), 0
	for n < len(rest) && rest[n] == ' ' {
		n++
	}
	c.at += n
	return n > 0
}

// word consumes everything before the next space.
func (c *cursor) word() string {
	rest, n := c.rest(), 0
	for n < len(rest) && rest[n] != ' ' {
		n++
	}
	c.at += n
	return rest[:n]
}

// decimal consumes a number. It reports no digits for one that overflows.
func (c *cursor) decimal() (value uint64, digits int) {
	rest := c.rest()
	for digits < len(rest) && isDigit(rest[digits]) {
		value = value*10 + uint64(rest[digits]-'0')
		digits++
	}
	const largest = "18446744073709551615"
	if digits > len(largest) || digits == len(largest) && rest[:digits] > largest {
		return 0, 0
	}
	c.at += digits
	return value, digits
}

// id consumes the number of a task or a CPU.
func (c *cursor) id() (int, bool) {
	value, digits := c.decimal()
	if digits == 0 || value > math.MaxInt32 {
		return 0, false
	}
	return int(value), true
}

func (c *cursor) lostCount() int64 {
	if count, _ := c.decimal(); int64(count) > 0 {
		return int64(count)
	}
	return LostUnknown
}

// hex consumes an address, with or without 0x.
func (c *cursor) hex() (value uint64, ok bool) {
	c.takeString("0x")
	rest, n := c.rest(), 0
	for ; n < len(rest); n++ {
		b := rest[n]
		if !isDigit(b) && b-'a' >= 6 {
			break
		}
		// Letters have bit 6 set, and a low nibble 9 less than their value.
		value = value<<4 | uint64(b&0xf+9*(b>>6))
	}
	c.at += n
	return value, n > 0 && n <= 16
}
