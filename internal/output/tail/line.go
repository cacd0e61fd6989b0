package tail

import (
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/text/counted"
)

// line is a line of trace text with what is known of its probe.
type line struct {
	event *events.Event
	// probe is nil for other kinds of event.
	probe  *lasting.ListedProbe
	caller string
	// statuses says why each of the event's Args is not to be believed. It is nil if all are.
	statuses []string
	// reads says how the kernel came by each.
	reads []read
}

// arg is an argument to show.
type arg struct {
	fetched events.Arg
	// status is why its value is not to be believed, or "".
	status string
	// text is set if it is the bytes of a string with a length.
	text *counted.Text
}

// withheld reports whether the status takes the place of the value.
func (a arg) withheld() bool { return a.status != "" && !a.doubted() }

// isEmptyText reports a string of no bytes, whose pointer does not matter.
func (a arg) isEmptyText() bool { return a.text != nil && a.text.Length == 0 }

// doubted reports whether the status follows the value, which is likely real.
func (a arg) doubted() bool { return a.status == unverified || a.status == overlong }

// args returns the line's arguments, less any that only names the site's function.
func (l line) args() []arg {
	args := make([]arg, len(l.event.Args))
	for i := range args {
		args[i].fetched = l.event.Args[i]
		if i < len(l.statuses) {
			args[i].status = l.statuses[i]
		}
		if i == 0 || i >= len(l.reads) || !l.reads[i].bytes {
			continue
		}
		// A length of 0 may be a read that failed, and a wrong one would cut the text short.
		if text, ok := counted.At(l.event.Args, i); ok && args[i-1].status == "" {
			args[i].text = &text
		}
	}
	return args[len(args)-len(l.probe.Args(l.event)):]
}

// annotator adds to hits what is known of their probes.
type annotator struct {
	locator *lasting.Locator
	reads   map[*lasting.ListedProbe][]read
}

func (a annotator) annotate(l *line) {
	l.probe = a.locator.Site(l.event)
	if l.probe == nil {
		return
	}
	if l.event.Return {
		l.caller = a.locator.Caller(l.probe, l.event)
	}
	reads, known := a.reads[l.probe]
	if !known {
		reads = readsOf(l.probe.Definition.Args, a.locator.Arch(l.probe))
		a.reads[l.probe] = reads
	}
	l.reads, l.statuses = reads, statuses(reads, l.event.Args)
}
