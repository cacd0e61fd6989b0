package lasting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Advice returns what someone looking at these events should know.
func (s *State) Advice(events []*ListedEvent, within Within) diag.List {
	var notes diag.List
	for _, e := range events {
		notes.Add(e.adviseIfStale()...)
		if e.Ours {
			notes.Add(s.adviseIfOff(within.InstanceFor(e))...)
		}
	}
	if len(events) == 0 {
		notes.Add(diag.Notef("There are no probes; `uprobe add BINARY FUNCTION` adds one."))
		notes.Add(s.adviseIfOff(within.Instance)...)
	}
	if hidden := len(s.List(within, true)) - len(events); hidden > 0 {
		notes.Add(diag.Notef("Others have defined %s; `uprobe list --all` shows them.", text.Count(hidden, "event")))
	}
	return notes
}

// Buffer names an instance in a sentence.
func Buffer(instance string) string {
	if instance == "" {
		return "the top-level buffer"
	}
	return "the instance " + instance
}

// InstanceFlag is what to add to a command for it to work on the instance.
func InstanceFlag(instance string) string {
	if instance == "" {
		return ""
	}
	return " --instance " + text.ShellQuote(instance)
}

// NeedInstance fails if the instance does not exist.
func (s *State) NeedInstance(name string) error {
	if s.Blind || s.HasInstance(name) {
		return nil
	}
	return diag.Failf("there is no instance named %s", name).Hintf("`uprobe add --instance %s` creates it", name)
}

// warnOfOthers returns a warning, if others' events are enabled in the instance, that the effect reaches them too.
// It leaves out the events that the user named.
func (s *State) warnOfOthers(instance, effect string, named ...*ListedEvent) diag.List {
	others := slices.DeleteFunc(s.Others(instance), func(other tracefs.Event) bool {
		return slices.ContainsFunc(named, func(e *ListedEvent) bool { return e.Event == other })
	})
	if len(others) == 0 {
		return nil
	}
	const shown = 3
	var names []string
	for _, e := range others[:min(len(others), shown)] {
		names = append(names, e.String())
	}
	if len(others) > shown {
		names = append(names, fmt.Sprintf("%d more", len(others)-shown))
	}
	const format = "others' events are enabled in %s (%s), and %s."
	return diag.List{diag.Warningf(format, Buffer(instance), strings.Join(names, ", "), effect)}
}

// adviseIfOff returns a note if the instance is not recording.
func (s *State) adviseIfOff(instance string) diag.List {
	on, err := s.FS.Instance(instance).Tracing()
	if on || err != nil {
		return nil
	}
	const format = "tracing_on is 0 in %s, so hits are counted but not recorded; `uprobe on%s` starts recording."
	return diag.List{diag.Notef(format, Buffer(instance), InstanceFlag(instance))}
}

// adviseIfStale returns a warning if the event's file was overwritten, and a note if it is no longer at its path.
func (e *ListedEvent) adviseIfStale() diag.List {
	if err := e.checkIntact(); err != nil {
		return diag.List{diag.Warningf("%w.", err)}
	}
	const format = "%s was %s after %s was added, so only processes started before that can hit it; " +
		"remove it and add it again."
	for i := range e.Probes {
		if how := e.Probes[i].Stale(); how != "" {
			return diag.List{diag.Notef(format, e.Probes[i].Path, how, e.Name)}
		}
	}
	return nil
}

// ReadingAdvice returns what someone about to read an instance should know.
func (s *State) ReadingAdvice(instance string, consuming bool) diag.List {
	var notes diag.List
	for _, e := range s.List(Within{}, false) {
		if slices.Contains(e.EnabledIn, instance) {
			notes.Add(e.adviseIfStale()...)
		}
	}
	notes.Add(s.adviseIfOff(instance)...)
	if !consuming {
		return notes
	}
	if len(s.enabled[instance]) == 0 {
		notes.Add(diag.Notef("No event is enabled in %s; `uprobe list` shows the probes.", Buffer(instance)))
	}
	notes.Add(s.warnOfOthers(instance, "reading consumes their records too; --snapshot does not")...)
	notes.Add(diag.Notef("Reading %s; Ctrl-C stops.", Buffer(instance)))
	return notes
}
