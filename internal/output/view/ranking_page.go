package view

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// This file lays out the text of count and latency, for a file or a pipe, a terminal, or a redraw.

const (
	// maxTextRows is as many functions as one run can probe. JSON has every row.
	maxTextRows = 20_000

	// A redraw also has a heading, the titles, the rows left out, losses and the cursor.
	liveOtherLines = 5
	// What stays on a terminal has a caption, advice, the closing lines and a prompt too.
	lastingOtherLines = 9
	fewestLastingRows = 10
)

// spareColumns give way to names on a narrow terminal, in this order. The histograms still show the spread.
var spareColumns = []string{"MIN", "P90"}

// sheet is the text of one period, in the parts that a layout can put in another order.
type sheet struct {
	heading string
	// top is the whole table, or its titles if it has stacks. Each of those is a row with its frames.
	top    []byte
	stacks [][]byte
	// footer says what the table leaves out, and details has the histograms.
	footer, details bytes.Buffer
}

func (s *sheet) write(page *bytes.Buffer) {
	page.WriteString(s.heading)
	page.Write(s.top)
	page.Write(bytes.Join(s.stacks, []byte("\n")))
	page.Write(s.footer.Bytes())
	page.Write(s.details.Bytes())
}

// writeSummaryLast is for a sheet that is taller than the terminal, where only its end stays in sight.
func (s *sheet) writeSummaryLast(page *bytes.Buffer) {
	if s.details.Len() > 0 {
		page.Write(bytes.TrimPrefix(s.details.Bytes(), []byte("\n")))
		page.WriteByte('\n')
	}
	page.WriteString(s.heading)
	if len(s.stacks) == 0 {
		page.Write(s.top)
	}
	for i, stack := range slices.Backward(s.stacks) {
		page.Write(s.top)
		page.Write(stack)
		if i > 0 {
			page.WriteByte('\n')
		}
	}
	page.Write(s.footer.Bytes())
}

// writeLive writes what the next redraw will replace.
func (r *ranking) writeLive(page *bytes.Buffer, t *tally, p period, room Room) error {
	s, err := r.newSheet(t, p, layout{headed: true, rows: max(room.Height-liveOtherLines, 1), width: room.Width, live: true})
	if err != nil {
		return err
	}
	s.write(page)
	return nil
}

// writeLasting writes what stays. headed puts the period above it.
func (r *ranking) writeLasting(page *bytes.Buffer, t *tally, p period, headed bool) error {
	room, top := r.view.options.Room, r.view.options.Top
	if r.screen != nil {
		room = r.screen.size()
	}
	l := layout{headed: headed, rows: maxTextRows, width: room.Width, advises: true}
	newSheet := r.newSheet
	switch {
	case top > 0:
		l.rows = top
	case r.byStack():
		l.rows = shownStacks
	case room.Height > 0:
		l.rows = max(room.Height-lastingOtherLines, fewestLastingRows)
		newSheet = r.newSheetOfLines
	}
	s, err := newSheet(t, p, l)
	if err != nil {
		return err
	}
	start := page.Len()
	s.write(page)
	if room.overflowedBy(page.String()) {
		page.Truncate(start)
		s.writeSummaryLast(page)
	}
	return nil
}

// newSheetOfLines takes the layout's rows for lines, so that long keys which wrap push no top row off the screen.
func (r *ranking) newSheetOfLines(t *tally, p period, l layout) (*sheet, error) {
	s, err := r.newSheet(t, p, l)
	if err != nil {
		return nil, err
	}
	_, rows, _ := strings.Cut(string(s.top), "\n")
	fitting, lines := 0, 0
	for row := range strings.Lines(rows) {
		lines += linesOnScreen(row, l.width)
		if lines > l.rows {
			l.rows = max(fitting, 1)
			return r.newSheet(t, p, l)
		}
		fitting++
	}
	return s, nil
}

// overflowedBy reports whether a page's start scrolls out of sight once the closing lines follow it.
func (room Room) overflowedBy(page string) bool {
	const closingLines = 2
	return room.Height > 0 && linesOnScreen(page, room.Width) > room.Height-closingLines
}

// linesOnScreen counts a line that is wider than the terminal as the several that it takes.
func linesOnScreen(page string, columns int) (lines int) {
	for line := range strings.Lines(page) {
		lines++
		if columns > 0 {
			lines += (width(strings.TrimSuffix(line, "\n")) - 1) / columns
		}
	}
	return lines
}

// layout says what a sheet has room for.
type layout struct {
	headed bool
	// width is 0 if there is no bound.
	rows, width int
	// advises has the footer say how to see more rows.
	advises bool
	// live says that no line can wrap.
	live bool
}

func (r *ranking) newSheet(t *tally, p period, l layout) (*sheet, error) {
	s := new(sheet)
	var heading []string
	if l.headed {
		heading = append(heading, r.format.times.heading(p))
	}
	rows, rest := r.top(t, l.rows)
	rows = r.withCells(rows)
	s.top = []byte("no events\n")
	if len(rows) > 0 {
		g := r.newGrid(t, rows, p)
		if l.width > 0 {
			heading = append(heading, r.fit(g, l.width)...)
			g.squeeze(l.width, l.live)
		}
		var table bytes.Buffer
		if err := g.write(&table); err != nil {
			return nil, err
		}
		s.top = table.Bytes()
		if r.byStack() {
			s.top, s.stacks = r.withStacks(s.top, t, rows)
		}
	}
	if len(heading) > 0 {
		s.heading = text.Escape(strings.Join(heading, ", ")) + "\n"
	}
	r.writeFooter(&s.footer, t, rest, l.advises)
	if r.timed && slices.ContainsFunc(rows, rankedRow.hasDetails) {
		r.writeDetails(&s.details, t, rows)
	}
	if r.query.Hist != nil {
		r.writeDistributions(&s.details, t, rows)
	}
	return s, nil
}

// fit gives a terminal's width to what varies. It returns what the rows have in common, and no longer show.
func (r *ranking) fit(g *grid, width int) (common []string) {
	function := g.find(functionTitle)
	// Above a stack, the function is its first frame.
	if len(r.query.Dimensions) > 0 && !r.byStack() && g.isConstant(function) {
		common = append(common, g.lines[0][function])
		g.drop(function)
	}
	for column := 0; column < len(g.titles) && len(g.lines) > 1 && g.width() > width; {
		title := g.titles[column]
		if title.Right || title.Title == functionTitle || !g.isConstant(column) {
			column++
			continue
		}
		common = append(common, title.Title+" "+g.lines[0][column])
		g.drop(column)
	}
	for _, title := range spareColumns {
		if r.timed && g.width() > width {
			g.drop(g.find(title))
		}
	}
	return common
}

func (r *ranking) writeFooter(page *bytes.Buffer, t *tally, rest []rankedRow, advises bool) {
	if len(rest) > 0 {
		fmt.Fprintf(page, "and %s with %s%s\n", text.Count(len(rest), "more row"), r.eventsIn(rest), r.sumOfText(rest))
	}
	switch {
	case len(rest) == 0 || !advises || r.view.options.Top > 0:
	case r.byStack():
		page.WriteString("--top N shows N stacks, and --format html all of them as a flame graph.\n")
	default:
		page.WriteString("--top N shows N rows, and --json all of them.\n")
	}
	r.writeHidden(page, t)
	page.WriteString(r.doubt().explanation)
	switch {
	case t.losses.UnsizedGaps > 0:
		page.WriteString("LOST an unknown number of events, so these counts are too low\n")
	case t.losses.Events > 0:
		fmt.Fprintf(page, "LOST %s, so these counts are too low\n", text.Count(t.losses.Events, "event"))
	}
}
