package tracefs

import (
	"fmt"
	"strings"
)

// MaxName is the length limit of an event's or a group's name.
const MaxName = 63

// Event names a trace event. Several probes may share one.
type Event struct {
	Group string
	// Name is empty for the whole group.
	Name string
}

// ParseEvent reads GROUP/NAME, GROUP/ or NAME.
func ParseEvent(s string) (Event, error) {
	e := splitEvent(s)
	return e, e.validate()
}

func splitEvent(s string) Event {
	for _, separator := range []string{"/", "."} {
		if group, name, ok := strings.Cut(s, separator); ok {
			return Event{group, name}
		}
	}
	return Event{Name: s}
}

// String returns the form that [ParseEvent] reads.
func (e Event) String() string {
	if e.Group == "" {
		return e.Name
	}
	return e.Group + "/" + e.Name
}

func (e Event) validate() error {
	// Newer kernels allow a hyphen in a group; older ones say so themselves.
	if e.Group != "" && !isIdentifier(strings.ReplaceAll(e.Group, "-", "_"), MaxName) {
		return badName("group", e.Group, MaxName)
	}
	if e.Name != "" && !isIdentifier(e.Name, MaxName) {
		return badName("event", e.Name, MaxName)
	}
	return nil
}

func badName(what, name string, limit int) error {
	return fmt.Errorf("%q is not a legal %s name; use up to %d letters, digits and underscores, and no digit first",
		name, what, limit)
}

func isIdentifier(s string, limit int) bool {
	for i, c := range []byte(s) {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		digit := '0' <= c && c <= '9'
		if !letter && (!digit || i == 0) {
			return false
		}
	}
	return s != "" && len(s) <= limit
}
