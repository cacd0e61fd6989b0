package export

import (
	"strconv"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	ellipsis = "..."
	// untimedMark follows the name of a call whose end was not seen.
	untimedMark = " (untimed)"
	// exactDigits is how many a float64 always holds, which is all that browsers and spreadsheets have.
	exactDigits = 15
)

func appendHex(dst []byte, n uint64) []byte { return strconv.AppendUint(append(dst, "0x"...), n, 16) }

func appendInt[N ~int | ~int64](dst []byte, n N) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func appendFrame(dst []byte, frame model.Frame) []byte {
	if frame.Func == "" {
		return appendHex(dst, frame.Address)
	}
	return text.AppendEscaped(dst, frame.Func)
}

// appendStack appends "f <- its caller <- main", or "f <- its caller <- ... (why there is no more)".
func appendStack(dst []byte, stack *model.Stack) []byte {
	for i, frame := range stack.Frames() {
		if i > 0 {
			dst = append(dst, " <- "...)
		}
		dst = appendFrame(dst, frame)
	}
	if status := stack.Status(); status != model.StackWhole {
		dst = append(dst, " <- "+ellipsis+" ("...)
		dst = append(text.AppendEscaped(dst, string(status)), ')')
	}
	return dst
}

// appendArg appends name=value to a list.
func appendArg(dst []byte, v *value.Value, slots *value.Slots) []byte {
	if len(dst) > 0 {
		dst = append(dst, ", "...)
	}
	if v.Name != "" {
		dst = append(text.AppendEscaped(dst, v.Name), '=')
	}
	return v.AppendText(dst, slots)
}

// results returns an exit's values, of which a tail call knows none.
func results(exit *model.Hit) []value.Value {
	if exit.Probe.Tail {
		return nil
	}
	return exit.Probe.Values
}

// appendResults appends "1", "(1, nil)" or nothing.
func appendResults(dst []byte, exit *model.Hit) []byte {
	values := results(exit)
	switch len(values) {
	case 0:
		return dst
	case 1:
		return values[0].AppendText(dst, &exit.Slots)
	}
	dst = append(dst, '(')
	for i := range values {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = values[i].AppendText(dst, &exit.Slots)
	}
	return append(dst, ')')
}

// appendAfter adds to a list the values that were read beside an exit's results.
func appendAfter(dst []byte, exit *model.Hit) []byte {
	for _, v := range exit.After() {
		dst = appendArg(dst, v, &exit.Slots)
	}
	return dst
}

// argName names even a value that has no name of its own.
func argName(values []value.Value, i int) string {
	if values[i].Name == "" {
		return "arg" + strconv.Itoa(i+1)
	}
	return values[i].Name
}

// isExactNumber reports a plain decimal that a float64 gives back unchanged.
func isExactNumber(b []byte) bool {
	if len(b) > 0 && b[0] == '-' {
		b = b[1:]
	}
	points := 0
	for i, c := range b {
		if c == '.' && i > 0 && i < len(b)-1 {
			points++
		} else if c < '0' || c > '9' {
			return false
		}
	}
	leadingZero := len(b) > 1 && b[0] == '0' && b[1] != '.'
	return len(b) > 0 && !leadingZero && (points == 1 || points == 0 && len(b) <= exactDigits)
}

// isWholeString reports the text of a string that was not cut short.
func isWholeString(b []byte) bool { return len(b) >= 2 && b[0] == '"' && b[len(b)-1] == '"' }

// shorten cuts UTF-8 to at most limit bytes, in place.
func shorten(b []byte, limit int) []byte {
	if len(b) <= limit {
		return b
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(b[end]) {
		end--
	}
	return append(b[:end], ellipsis[:min(len(ellipsis), limit)]...)
}

func lossText(loss model.Loss) string {
	if loss.Count < 0 {
		return "lost an unknown number of events"
	}
	return "lost " + text.Count(loss.Count, "event")
}

// commOf returns a thread's name, bounded for keeping. The kernel's own limit is 15 bytes.
func commOf(hit *model.Hit) []byte {
	const limit = 64
	comm := hit.Comm()
	return comm[:min(len(comm), limit)]
}
