// Package counted reads strings that have a length, such as Go's, from the kernel's text.
//
// The kernel has no type for them, so a readable event has the length and the first bytes: s_len=2 s={0x68,0x69,0x0}.
package counted

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
)

// Text is such a string, or its start.
type Text struct {
	Start  string
	Length uint64
}

// Whole reports whether the line holds all of it.
func (t Text) Whole() bool { return uint64(len(t.Start)) == t.Length }

// At returns the string whose bytes are args[i], if those are bytes and follow their length.
// The caller must know that the array's type is x8, as small wider numbers look the same.
func At(args []events.Arg, i int) (text Text, ok bool) {
	if i == 0 || args[i].Quoted || args[i-1].Name != args[i].Name+"_len" {
		return Text{}, false
	}
	length, err := strconv.ParseUint(args[i-1].Value, 10, 64)
	list, opened := strings.CutPrefix(args[i].Value, "{")
	list, closed := strings.CutSuffix(list, "}")
	if err != nil || !opened || !closed {
		return Text{}, false
	}
	var start []byte
	for element := range strings.SplitSeq(list, ",") {
		b, err := strconv.ParseUint(element, 0, 8)
		if err != nil {
			return Text{}, false
		}
		start = append(start, byte(b))
	}
	return Text{Start: string(start[:min(length, uint64(len(start)))]), Length: length}, true
}
