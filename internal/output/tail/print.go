package tail

import (
	"bufio"
	"io"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/lasting"
)

// Options say how to print.
type Options struct {
	JSON bool
	// Limit ends the output after that many hits, unless it is 0.
	Limit uint64
}

// Totals count the lines that were read.
type Totals struct {
	Hits, Unparsed, Gaps uint64
}

// Print copies trace text to w until it ends.
func Print(w *bufio.Writer, trace io.Reader, locator *lasting.Locator, opts Options) (Totals, error) {
	var totals Totals
	var buf []byte
	format := appendText
	if opts.JSON {
		format = appendJSON
	}
	hits := annotator{locator, map[*lasting.ListedProbe][]read{}}
	lines := events.NewScanner(trace)
	for (opts.Limit == 0 || totals.Hits < opts.Limit) && lines.Scan() {
		l := line{event: lines.Event()}
		if l.event.Kind == events.Comment && l.event.Lost != 0 { // the header of a snapshot
			l.event.Kind, l.event.CPU = events.Lost, -1
		}
		switch l.event.Kind {
		case events.Hit:
			totals.Hits++
			hits.annotate(&l)
		case events.Unparsed:
			totals.Unparsed++
		case events.Lost:
			totals.Gaps++
		default:
		}
		if l.event.Kind != events.Comment {
			buf = append(format(buf[:0], l), '\n')
			if _, err := w.Write(buf); err != nil {
				return totals, err
			}
		}
		if !lines.Buffered() {
			if err := w.Flush(); err != nil {
				return totals, err
			}
		}
	}
	return totals, lines.Err()
}
