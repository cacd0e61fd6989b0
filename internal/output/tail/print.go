package tail

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/lasting"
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
	site   *lasting.ListedProbe
	caller string
	// statuses says why each of the event's Args is not to be believed. It is nil if all are.
	statuses []string
}

// arg is an argument to show.
type arg struct {
	events.Arg
	// status is why its value is not to be believed, or "".
	status string
}

// withheld reports whether the status takes the place of the value. One that is merely unverified is likely real.
func (a arg) withheld() bool { return a.status != "" && a.status != unverified }

// args returns the line's arguments, less any that only names the site's function.
func (l line) args() []arg {
	args := make([]arg, len(l.Args))
	for i := range args {
		args[i].Arg = l.Args[i]
		if i < len(l.statuses) {
			args[i].status = l.statuses[i]
		}
	}
	return args[len(args)-len(l.site.Args(l.Event)):]
}

// annotator adds to hits what is known of their probes.
type annotator struct {
	locator *lasting.Locator
	reads   map[*lasting.ListedProbe][]read
}

func (a annotator) annotate(l *line) {
	l.site = a.locator.Site(l.Event)
	if l.site == nil {
		return
	}
	if l.Return {
		l.caller = a.locator.Caller(l.site, l.Event)
	}
	reads, known := a.reads[l.site]
	if !known {
		reads = readsOf(l.site.Definition.Args, a.locator.Arch(l.site))
		a.reads[l.site] = reads
	}
	l.statuses = statuses(reads, l.Args)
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
		l := line{Event: lines.Event()}
		if l.Kind == events.Comment && l.Lost != 0 { // the header of a snapshot
			l.Kind, l.CPU = events.Lost, -1
		}
		switch l.Kind {
		case events.Hit:
			totals.Hits++
			hits.annotate(&l)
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
	return text.AppendEscaped(dst, ": "+l.Name+": "+l.body())
}

// body is the kernel's text after the event's name, with the function for its address and no value that is not real.
func (l line) body() string {
	address, values, found := strings.Cut(l.Body, ")")
	if !found || l.site == nil {
		return l.Body
	}
	if where := l.where(); where != "" {
		address = "(" + where
	}
	args := l.args()
	switch {
	case l.statuses != nil:
		values = joinArgs(args)
	case len(args) < len(l.Args):
		values = strings.TrimPrefix(values, joinArgs([]arg{{Arg: l.Args[0]}}))
	}
	if l.site.Approximate {
		values += "  approximate"
	}
	return address + ")" + values
}

// where names the probed place, or returns "" if its function is not known.
func (l line) where() string {
	switch {
	case l.site.Func == "":
		return ""
	case l.Return:
		return cmp.Or(l.caller, text.Hex(l.ReturnSite).String()) + " <- " + l.site.Func
	case l.site.Return:
		return "<- " + l.site.Func
	}
	return l.site.Func
}

func joinArgs(args []arg) string {
	var joined strings.Builder
	for _, a := range args {
		shown := a.Value
		switch {
		case a.withheld():
			shown = "<" + a.status + ">"
		case a.Quoted:
			shown = `"` + a.Value + `"`
		}
		if a.status == unverified {
			shown += "<" + a.status + ">"
		}
		joined.WriteString(" " + a.Name + "=" + shown)
	}
	return joined.String()
}
