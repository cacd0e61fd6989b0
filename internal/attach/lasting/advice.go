package lasting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Advice returns what someone looking at these events should know.
func (s *State) Advice(events []*ListedEvent, sc Within) []string {
	var o Outcome
	for _, e := range events {
		o.note(e.WarnIfStale())
		if e.Ours {
			o.note(s.WarnIfOff(sc.InstanceFor(e)))
		}
	}
	if len(events) == 0 {
		o.note("There are no probes; `uprobe add BINARY FUNCTION` adds one.", s.WarnIfOff(sc.Instance))
	}
	if hidden := len(s.List(sc, true)) - len(events); hidden > 0 {
		o.note(fmt.Sprintf("Others have defined %s; `uprobe list --all` shows them.", text.Count(hidden, "event")))
	}
	return o.Notes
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
	return fmt.Errorf("there is no instance named %s; `uprobe add --instance %[1]s` creates it", name)
}

// WarnOfOthers returns a warning, if others' events are enabled in the instance, that the effect reaches them too.
// It leaves out the events that the user named.
func (s *State) WarnOfOthers(instance, effect string, named ...*ListedEvent) string {
	others := slices.DeleteFunc(s.Others(instance), func(other tracefs.Event) bool {
		return slices.ContainsFunc(named, func(e *ListedEvent) bool { return e.Event == other })
	})
	if len(others) == 0 {
		return ""
	}
	const shown = 3
	var names []string
	for _, e := range others[:min(len(others), shown)] {
		names = append(names, e.String())
	}
	if len(others) > shown {
		names = append(names, fmt.Sprintf("%d more", len(others)-shown))
	}
	return fmt.Sprintf("Warning: others' events are enabled in %s (%s), and %s.", Buffer(instance), strings.Join(names, ", "), effect)
}

// WarnIfOff returns a warning if the instance is not recording.
func (s *State) WarnIfOff(instance string) string {
	if on, err := s.FS.Instance(instance).Tracing(); on || err != nil {
		return ""
	}
	return fmt.Sprintf("tracing_on is 0 in %s, so hits are counted but not recorded; `uprobe on%s` starts recording.", Buffer(instance), InstanceFlag(instance))
}

// WarnIfStale returns a warning if the event's file is no longer at its path.
func (e *ListedEvent) WarnIfStale() string {
	if err := e.checkIntact(); err != nil {
		return "Warning: " + err.Error() + "."
	}
	for i := range e.Probes {
		if how := e.Probes[i].Stale(); how != "" {
			return fmt.Sprintf("%s was %s after %s was added, so only processes started before that can hit it; remove it and add it again.", e.Probes[i].Path, how, e.Name)
		}
	}
	return ""
}

// ReadingAdvice returns what someone about to read an instance should know.
func (s *State) ReadingAdvice(instance string, consuming bool) []string {
	var o Outcome
	for _, e := range s.List(Within{}, false) {
		if slices.Contains(e.EnabledIn, instance) {
			o.note(e.WarnIfStale())
		}
	}
	o.note(s.WarnIfOff(instance))
	if !consuming {
		return o.Notes
	}
	if len(s.enabled[instance]) == 0 {
		o.note(fmt.Sprintf("No event is enabled in %s; `uprobe list` shows the probes.", Buffer(instance)))
	}
	o.note(s.WarnOfOthers(instance, "reading consumes their records too; --snapshot does not"))
	o.note(fmt.Sprintf("Reading %s; Ctrl-C stops.", Buffer(instance)))
	return o.Notes
}
