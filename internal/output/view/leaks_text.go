package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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

// leaksText returns the stacks with the most bytes, and then the total, which so stays in sight.
// If a terminal cannot show them all, the largest comes last.
func leaksText(s *heap.Snapshot, options Options) string {
	shown := s.Rows[:min(cmp.Or(options.Top, shownStacks), len(s.Rows))]
	page := leaksPage(s, shown, options)
	if !options.Room.overflowedBy(page) {
		return page
	}
	shown = slices.Clone(shown)
	slices.Reverse(shown)
	return leaksPage(s, shown, options)
}

func leaksPage(s *heap.Snapshot, shown []heap.Row, options Options) string {
	w := new(strings.Builder)
	if options.Interval > 0 {
		fmt.Fprintf(w, "--- after %s ---\n", text.Duration(time.Duration(s.Time-s.Run.Start)))
	}
	rest := s.Outstanding
	for _, row := range shown {
		writeLeakRow(w, row, s.Incomplete(), max(leakWidth, options.Room.Width))
		rest.Count -= row.Count
		rest.Bytes -= row.Bytes
	}
	if hidden := len(s.Rows) - len(shown); hidden > 0 {
		fmt.Fprintf(w, "%v from %s; --top %d shows all\n\n", rest, text.Count(hidden, "more stack"), len(s.Rows))
	}
	fmt.Fprintf(w, "%s\n", s.Total())
	if s.LastLoss != 0 {
		fmt.Fprintf(w, "%v withheld: events were lost, so they may be freed\n", s.Withheld)
	}
	return w.String()
}

func writeLeakRow(w *strings.Builder, row heap.Row, atLeast bool, width int) {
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
