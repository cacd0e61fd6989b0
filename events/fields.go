package events

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// Unprinted is the Value of an array in text made under the option fields, which prints none.
const Unprinted = "<INVALID-SIZE>"

// parseFields reads a probe's line as the option fields prints it:
// "__probe_ip=0x401126 (4198694) n=0x1 (1) s=text". It reports false for any other line.
func (e *Event) parseFields(text string) bool {
	if !strings.HasPrefix(text, "__probe_") {
		return false
	}
	length := nameLength(text)
	e.Fields = length > 0
	for length > 0 {
		name := text[:length]
		var printed string
		printed, text, length = cutValue(text[length+1:], 0)
		number := cursor{text: printed}
		address, _ := number.hex()
		if !strings.HasPrefix(printed, "0x") { // a kernel's symbol
			address = 0
		}
		switch name {
		case "__probe_ip":
			e.Address = address
		case "__probe_func":
			e.Address, e.Return = address, true
		case "__probe_ret_ip":
			e.ReturnSite = address
		default:
			e.Args = append(e.Args, fieldArg(name, printed))
		}
	}
	return e.Fields
}

// fieldArg spells a field as the event's own format would. Strings have no quotes, so they are whatever is no number.
func fieldArg(name, printed string) Arg {
	trimmed := strings.TrimRight(printed, " \t") // a copy from a terminal pads its lines
	if trimmed == Unprinted {
		return Arg{Name: name, Value: Unprinted}
	}
	open := strings.LastIndexByte(trimmed, '(')
	if open < 0 || !strings.HasSuffix(trimmed, ")") {
		return Arg{Name: name, Value: printed, Quoted: true}
	}
	before, bracketed := trimmed[:open], trimmed[open+1:len(trimmed)-1]
	if number, ok := fieldNumber(before, bracketed); ok {
		return Arg{Name: name, Value: number}
	}
	// Recent kernels print dots for bytes that are not ASCII, the NUL too, and then all the bytes: "a.. (61:ff:00)".
	raw, err := hex.DecodeString(strings.ReplaceAll(bracketed, ":", ""))
	if whole, ends := strings.CutSuffix(string(raw), "\x00"); err == nil && ends && len(raw)+len(" ") == len(before) {
		printed = whole
	}
	return Arg{Name: name, Value: printed, Quoted: true}
}

// fieldNumber reads a number that is printed twice, as in "0x41 (65)", or a byte: "'A'(65)" or "(7)".
func fieldNumber(before, decimal string) (string, bool) {
	n, err := strconv.ParseInt(decimal, 10, 64)
	if err != nil {
		return "", false
	}
	if before == "" || before[0] == '\'' && before[len(before)-1] == '\'' {
		return decimal, n >= 0 && n <= 0xff
	}
	c := cursor{text: before}
	bits, ok := c.hex()
	switch {
	case !ok || !strings.HasPrefix(before, "0x") || c.rest() != " ":
		return "", false
	case bits == uint64(n), bits == uint64(uint32(n)):
		return decimal, true
	}
	// Some kernels print only the lower half of a long in decimal.
	return strconv.FormatInt(int64(bits), 10), uint32(bits) == uint32(n)
}
