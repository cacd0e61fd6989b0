package view

import (
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	durationWidth = 8
	// noDuration leaves the margin blank.
	noDuration time.Duration = -1

	indentWidth = 2
	// Deeper calls are not indented further, but numbered.
	maxIndent = 16
	blanks    = "                                                "
)

func (g *graph) writeHitText(hit *model.Hit, within *calls.Call, depth int) error {
	line := appendMargin(g.appendTime(g.openAround(within), hit.Time), noDuration, depth)
	line = g.format.appendPoint(line, hit)
	g.line = g.format.endLine(line, hit)
	return g.tracks.add(hit, g.line, depth == 0, g.view.progress.Now())
}

func (g *graph) writeCallText(c *calls.Call) error {
	if c.Outcome == calls.Returned {
		line := g.startLastLine(c, c.Duration)
		line = g.format.appendResults(line, c.Exit)
		return g.writeLastLine(c, appendInflated(line, c))
	}
	line := g.startLastLine(c, noDuration)
	return g.writeLastLine(c, appendUnreturnedCall(line, c))
}

// writeLeftText ends the lines of a call that its thread has left, or that a filter rejected.
func (g *graph) writeLeftText(c *calls.Call) error {
	note := "  (left without returning)"
	switch {
	case c.FilteredOut && !g.view.table.Selection.IsZero():
		note = "  (filtered out)"
	case c.FilteredOut && c.Exit == nil:
		note = "  (no result to filter)"
	case c.FilteredOut:
		note = "  (result filtered out)"
	}
	line := append(g.startLastLine(c, noDuration), note...)
	if c.Exit == nil {
		line = appendAtLeast(line, c)
	}
	return g.writeLastLine(c, line)
}

// startLastLine returns the lines that open the calls around c, and the start of its own last line.
// That is its only line, unless something inside it was printed.
func (g *graph) startLastLine(c *calls.Call, duration time.Duration) []byte {
	at := c.Entry.Time
	if c.Mark == opened { // the line is that of its end
		at += uint64(max(c.Duration, c.Lasted))
	}
	line := appendMargin(g.appendTime(g.openAround(c.Parent()), at), duration, c.Depth)
	if c.Mark == opened {
		line = append(line, "} "...)
		return append(line, g.format.site(&c.Entry).name...)
	}
	return g.format.appendInvocation(line, &c.Entry)
}

func (g *graph) writeLastLine(c *calls.Call, line []byte) error {
	if c.Mark == opened {
		g.line = append(line, '\n')
	} else {
		g.line = g.endFirstLine(line, c)
	}
	return g.tracks.add(&c.Entry, g.line, c.Parent() == nil, g.view.progress.Now())
}

func (g *graph) endFirstLine(line []byte, c *calls.Call) []byte {
	if c.Mark == left {
		line = append(line, "  (resumed)"...)
	}
	return g.format.endLine(line, &c.Entry)
}

// openAround returns the opening lines that inner and the calls around it still lack.
func (g *graph) openAround(inner *calls.Call) []byte {
	g.around = g.around[:0]
	for ; inner != nil && inner.Mark != opened; inner = inner.Parent() {
		g.around = append(g.around, inner)
	}
	line := g.line[:0]
	for _, c := range slices.Backward(g.around) {
		line = appendMargin(g.appendTime(line, c.Entry.Time), noDuration, c.Depth)
		line = g.format.appendInvocation(line, &c.Entry)
		line = g.endFirstLine(append(line, " {"...), c)
		c.Mark = opened
	}
	return line
}

// appendTime starts a line with its time, if a clock was asked for.
func (g *graph) appendTime(dst []byte, at uint64) []byte {
	if g.view.options.Time == "" {
		return dst
	}
	return append(g.format.times.appendText(dst, at), ' ')
}

// appendMargin appends the duration and the indent.
func appendMargin(dst []byte, duration time.Duration, depth int) []byte {
	var room [32]byte
	shown := room[:0]
	if duration != noDuration {
		shown = text.AppendDuration(shown, duration)
	}
	dst = append(dst, blanks[:max(durationWidth-utf8.RuneCount(shown), 0)]...)
	dst = append(dst, shown...)
	dst = append(dst, blanks[:indentWidth*(1+min(depth, maxIndent))]...)
	if depth > maxIndent {
		dst = strconv.AppendInt(append(dst, '['), int64(depth), 10)
		dst = append(dst, "] "...)
	}
	return dst
}
