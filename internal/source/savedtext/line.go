package savedtext

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text/counted"
)

// Text does not say what type an argument has, so its spelling decides, line by line.
type kind byte

const (
	signed kind = iota + 1
	unsigned
	hex
	char
	str
	// cut is a value that the line does not hold in full.
	cut
	// unprinted is an array under the option fields.
	unprinted
	// longLength is the length of a string of which the line has only the start. That follows as longWords.
	longLength
	longWord
	arrayStart
	arrayEnd
)

const (
	wordSize     = 8
	maxLineSlots = 1024
	// maxStrings leaves room for the slots in the 16 bits of a string's offset.
	maxStrings = math.MaxUint16 - maxLineSlots*wordSize
	fault      = "(fault)"
)

// line is a hit's arguments in binary.
type line struct {
	// shape is equal for lines that one probe can describe.
	shape []byte
	kinds []kind
	// words has a slot for each number and string. A string's says where it is in strings.
	words   []uint64
	strings []byte
}

// parse reports false if the line holds more than a record can.
func (l *line) parse(ev *event, e *events.Event) bool {
	l.shape = binary.LittleEndian.AppendUint16(l.shape[:0], uint16(ev.id))
	l.kinds, l.words, l.strings = l.kinds[:0], l.words[:0], l.strings[:0]
	l.store(e.Comm) // the first string
	for i, arg := range e.Args {
		first := len(l.kinds)
		text, isText := ev.textAt(e.Args, i)
		switch {
		case e.Truncated && i == len(e.Args)-1:
			l.add(cut, 0)
		case isText && text.Whole():
			l.add(str, uint64(l.store(text.Start)))
		case isText && len(text.Start)%wordSize == 0:
			l.addLong(text)
		case arg.Quoted:
			l.add(str, uint64(l.store(arg.Value)))
		case arg.Value == events.Unprinted:
			l.add(unprinted, 0)
		case arg.Value == fault:
			l.add(str, 0)
		case !l.addNumber(arg.Value) && !l.addArray(arg.Value):
			l.add(str, uint64(l.store(arg.Value)))
		}
		l.shape = append(l.shape, arg.Name...)
		for _, k := range l.kinds[first:] {
			l.shape = append(l.shape, byte(k))
		}
	}
	return len(l.words) <= maxLineSlots && len(l.strings) <= maxStrings
}

func (l *line) addLong(text counted.Text) {
	l.add(longLength, text.Length)
	for word := range slices.Chunk([]byte(text.Start), wordSize) {
		l.add(longWord, binary.LittleEndian.Uint64(word))
	}
}

func (l *line) add(k kind, word uint64) { l.kinds, l.words = append(l.kinds, k), append(l.words, word) }

// store returns the kernel's word for a string, with its offset counted from the first string.
func (l *line) store(s string) uint32 {
	word := uint32(len(s)+1)<<16 | uint32(len(l.strings))
	l.strings = append(append(l.strings, s...), 0)
	return word
}

func (l *line) addNumber(s string) bool {
	switch {
	case len(s) == 3 && s[0] == '\'' && s[2] == '\'':
		l.add(char, uint64(s[1]))
		return true
	case strings.HasPrefix(s, "0x"):
		n, err := strconv.ParseUint(s[2:], 16, 64)
		if err == nil {
			l.add(hex, n)
		}
		return err == nil
	case s == "" || s[0] != '-' && (s[0] < '0' || s[0] > '9'):
		return false
	}
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		l.add(signed, uint64(n))
		return true
	}
	n, err := strconv.ParseUint(s, 10, 64)
	if err == nil {
		l.add(unsigned, n)
	}
	return err == nil
}

func (l *line) addArray(s string) bool {
	if len(s) < 2 || s[0] != '{' || s[len(s)-1] != '}' {
		return false
	}
	kinds, words := len(l.kinds), len(l.words)
	l.kinds = append(l.kinds, arrayStart)
	for element := range strings.SplitSeq(s[1:len(s)-1], ",") {
		if !l.addNumber(element) {
			l.kinds, l.words = l.kinds[:kinds], l.words[:words]
			return false
		}
	}
	l.kinds = append(l.kinds, arrayEnd)
	return true
}

// looksCut reports a value that the kernel would not have printed whole like this.
func (l *line) looksCut(arg events.Arg) bool {
	return !arg.Quoted && arg.Value != fault && arg.Value != events.Unprinted && !l.addNumber(arg.Value) && !strings.HasSuffix(arg.Value, "}")
}

// probe describes the line that was parsed last.
func (l *line) probe(e *events.Event) model.Probe {
	probe := model.Probe{Comm: commField}
	kinds, read := l.kinds, 0
	next := func() value.Value {
		v := value.Value{Kind: value.Missing, Reason: "cut short in the text"}
		switch kinds[0] {
		case cut:
		case unprinted:
			v.Reason = "not printed under the option fields"
		case longLength:
			v = value.Value{Kind: value.String, Length: &value.Field{Read: read, Size: wordSize}, At: value.Field{Read: read + 1}}
			for len(kinds) > 1 && kinds[1] == longWord {
				kinds, read = kinds[1:], read+1
				v.At.Size += wordSize
			}
		default:
			v, _ = value.OfKernelType("", [...]string{signed: "s64", unsigned: "u64", hex: "x64", char: "char", str: "string"}[kinds[0]], read)
		}
		kinds = kinds[1:]
		read++
		return v
	}
	for _, arg := range e.Args {
		var v value.Value
		if kinds[0] == arrayStart {
			for v.Kind, kinds = value.Array, kinds[1:]; kinds[0] != arrayEnd; v.Count++ {
				v.Members = append(v.Members, next())
			}
			kinds = kinds[1:]
		} else {
			v = next()
		}
		v.Name = strings.Clone(arg.Name)
		probe.Values = append(probe.Values, v)
	}
	return probe
}

// reads says where each slot lies in what [line.appendData] makes.
var reads = func() (offsets [maxLineSlots]int) {
	for i := range offsets {
		offsets[i] = i * wordSize
	}
	return offsets
}()

// appendData appends the slots and then the strings. It also returns where those start.
func (l *line) appendData(dst []byte) (data []byte, stringsAt int) {
	stringsAt = len(l.words) * wordSize
	words := l.words
	for _, k := range l.kinds {
		if k == arrayStart || k == arrayEnd {
			continue
		}
		word := words[0]
		if k == str && word != 0 {
			word += uint64(stringsAt)
		}
		dst, words = binary.LittleEndian.AppendUint64(dst, word), words[1:]
	}
	return append(dst, l.strings...), stringsAt
}
