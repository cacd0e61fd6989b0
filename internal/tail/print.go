package tail

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/manager"
	"github.com/uprobe/uprobe/internal/text"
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

// line is a line of trace text with what is known of its probe.
type line struct {
	*events.Event
	// site is nil for other kinds of event.
	site   *manager.Site
	caller string
}

// Print copies trace text to w until it ends.
func Print(w *bufio.Writer, trace io.Reader, locator *manager.Locator, opts Options) (Totals, error) {
	var totals Totals
	var buf []byte
	format := appendText
	if opts.JSON {
		format = appendJSON
	}
	lines := events.NewScanner(trace)
	for (opts.Limit == 0 || totals.Hits < opts.Limit) && lines.Scan() {
		l := line{Event: lines.Event()}
		if l.Kind == events.Comment && l.Lost != 0 { // the header of a snapshot
			l.Kind, l.CPU = events.Lost, -1
		}
		switch l.Kind {
		case events.Hit:
			totals.Hits++
			if l.site = locator.Site(l.Event); l.site != nil && l.Return {
				l.caller = locator.Caller(l.site, l.Event)
			}
		case events.Unparsed:
			totals.Unparsed++
		case events.Lost:
			totals.Gaps++
		default:
		}
		if l.Kind != events.Comment {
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

func appendText(dst []byte, l line) []byte {
	switch {
	case l.Kind == events.Unparsed:
		return text.AppendEscaped(append(dst, "unparsed: "...), l.Line)
	case l.Kind == events.Lost && l.CPU < 0:
		return fmt.Appendf(dst, "[%d older events were overwritten]", l.Lost)
	case l.Kind != events.Hit:
		return text.AppendEscaped(dst, l.Line)
	}
	dst = fmt.Appendf(dst, "%16s-%-7d [%03d] ", text.Escape(l.Comm), l.TID, l.CPU)
	if l.Ticks {
		dst = fmt.Appendf(dst, "%d", l.Time)
	} else {
		dst = fmt.Appendf(dst, "%d.%06d", l.Time/1e9, l.Time%1e9/1e3)
	}
	body := l.Body
	if _, args, ok := strings.Cut(body, ")"); ok && l.site != nil && l.site.Func != "" {
		where := l.site.Func
		if l.Return {
			where = cmp.Or(l.caller, text.Hex(l.ReturnSite).String()) + " <- " + where
		} else if l.site.Return {
			where = "<- " + where
		}
		if l.site.Approximate {
			where += ", approximate"
		}
		if len(l.site.Args(l.Event)) < len(l.Args) {
			args = strings.TrimPrefix(args, ` `+l.Args[0].Name+`="`+l.Args[0].Value+`"`)
		}
		body = "(" + where + ")" + args
	}
	return text.AppendEscaped(dst, ": "+l.Name+": "+body)
}
