package view

import (
	"bufio"
	"fmt"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// leakWidth is that of the text, unless a terminal is wider.
	leakWidth  = 80
	leakIndent = "    "
	// leastLeakName is what is kept of a function's name, however long that of its source file is.
	leastLeakName = 24
)

// writeLeaksText writes the stacks with the most bytes, and then the total, which so stays in sight.
func writeLeaksText(w *bufio.Writer, s *heap.Snapshot, options Options) {
	width, top := leakWidth, shownStacks
	if options.Terminal != nil {
		columns, _, _ := term.GetSize(int(options.Terminal.Fd())) // 0 if unknown
		width = max(width, columns)
	}
	if options.Top > 0 {
		top = options.Top
	}
	if options.Interval > 0 {
		fmt.Fprintf(w, "--- after %s ---\n", text.Duration(time.Duration(s.Time-s.Run.Start)))
	}
	rest := s.Outstanding
	for _, row := range s.Rows[:min(top, len(s.Rows))] {
		writeLeakRow(w, row, s.Incomplete(), width)
		rest.Count -= row.Count
		rest.Bytes -= row.Bytes
	}
	if hidden := len(s.Rows) - top; hidden > 0 {
		fmt.Fprintf(w, "%v from %s; --top %d shows all\n\n", rest, text.Count(hidden, "more stack"), len(s.Rows))
	}
	fmt.Fprintf(w, "%s\n", s.Total())
	if s.LastLoss != 0 {
		fmt.Fprintf(w, "%v withheld: events were lost, so they may be freed\n", s.Withheld)
	}
}

func writeLeakRow(w *bufio.Writer, row heap.Row, atLeast bool, width int) {
	if atLeast {
		w.WriteString("At least ")
	}
	fmt.Fprintf(w, "%v, held for up to %s\n", row.Amount, text.Duration(row.Oldest))
	for _, frame := range row.Stack.Frames() {
		name, source := string(appendFrame(nil, frame)), string(appendSource(nil, frame))
		room := width - len(leakIndent)
		name = withoutMiddle(name, max(room-utf8.RuneCountInString(source), leastLeakName))
		fmt.Fprintf(w, "%s%s\n", leakIndent, withoutMiddle(name+source, room))
	}
	if status := statusOf(row.Stack); status != model.StackWhole {
		fmt.Fprintf(w, "%s... (%s)\n", leakIndent, text.Escape(string(status)))
	}
	w.WriteByte('\n')
}

// withoutMiddle shortens a name to a width. Both ends tell more than the template arguments between them.
func withoutMiddle(name string, width int) string {
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	head := width / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-head-1):])
}
