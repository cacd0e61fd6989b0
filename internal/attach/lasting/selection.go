package lasting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text/suggest"
	"github.com/uprobe/uprobe/tracefs"
)

// Within narrows an operation. Empty fields do not narrow it.
type Within struct {
	Group, Instance string
}

func (within Within) covers(e *ListedEvent) bool {
	return (within.Group == "" || e.Group == within.Group) &&
		(within.Instance == "" || e.Home == within.Instance || slices.Contains(e.EnabledIn, within.Instance))
}

// InstanceFor returns the instance in which an operation on e takes place.
func (within Within) InstanceFor(e *ListedEvent) string {
	if within.Instance != "" {
		return within.Instance
	}
	return e.Home
}

// List returns our events in the scope, or with others everyone's.
func (s *State) List(within Within, others bool) []*ListedEvent {
	return s.where(func(e *ListedEvent) bool { return (others || e.Ours) && within.covers(e) })
}

// All returns the events that were added in the scope, for an operation on every one.
func (s *State) All(within Within) ([]*ListedEvent, error) {
	if s.Blind {
		return nil, diag.Failf("cannot tell which probes exist without reading tracefs").
			Hintf("run as root, or name them")
	}
	return s.where(func(e *ListedEvent) bool {
		return e.Ours && within.covers(e) && (within.Instance == "" || e.Home == within.Instance)
	}), nil
}

func (s *State) where(match func(*ListedEvent) bool) []*ListedEvent {
	return eventsWhere(s.Events, match)
}

func eventsWhere(events []*ListedEvent, match func(*ListedEvent) bool) []*ListedEvent {
	return slices.DeleteFunc(slices.Clone(events), func(e *ListedEvent) bool { return !match(e) })
}

// Select returns the events that names stand for. A name is GROUP/NAME, GROUP/, an event's NAME, or the function of ours.
func (s *State) Select(names []string, within Within) ([]*ListedEvent, error) {
	var selected []*ListedEvent
	for _, name := range names {
		events, err := s.selectOne(name, within)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if !slices.Contains(selected, e) {
				selected = append(selected, e)
			}
		}
	}
	return selected, nil
}

// A reading is one way to understand a name.
type reading struct {
	match func(*ListedEvent) bool
	// several says that the name may stand for more than one event.
	several bool
}

// readingsOf returns the ways to understand a name, best first.
func readingsOf(name string, within Within) []reading {
	isFullName := func(e *ListedEvent) bool { return e.Group+"/" == name || e.Group+"/"+e.Name == name }
	isShortName := func(e *ListedEvent) bool { return e.Name == name && (within.Group == "" || e.Group == within.Group) }
	isOurShortName := func(e *ListedEvent) bool { return e.Ours && isShortName(e) }
	isOurFunction := func(e *ListedEvent) bool {
		hasOther := slices.ContainsFunc(e.Probes, func(probe ListedProbe) bool { return probe.Func != name })
		return e.Ours && within.covers(e) && !hasOther
	}
	return []reading{
		{match: isFullName, several: true},
		{match: isOurShortName},
		{match: isOurFunction, several: true},
		{match: isShortName},
	}
}

func (s *State) selectOne(name string, within Within) ([]*ListedEvent, error) {
	for _, reading := range readingsOf(name, within) {
		found := s.where(reading.match)
		switch {
		case len(found) > 1 && !reading.several:
			return nil, diag.Failf("%s is in several groups", name).
				Hintf("say %s or %s", found[0].Event, found[1].Event)
		case len(found) > 0:
			return found, nil
		}
	}
	if s.Blind {
		return assumeEvent(name, within)
	}
	var known []string
	for _, e := range s.Events {
		known = append(known, e.Name)
	}
	if near := suggest.Nearest(name[strings.IndexByte(name, '/')+1:], slices.Values(known)); len(near) > 0 {
		return nil, fmt.Errorf("there is no probe named %s%s", name, suggest.Hint(near))
	}
	return nil, diag.Failf("there is no probe named %s", name).Hintf("`uprobe list --all` shows those that exist")
}

// assumeEvent makes up the event that a name stands for, where tracefs cannot be read.
func assumeEvent(name string, within Within) ([]*ListedEvent, error) {
	event, err := tracefs.ParseEvent(name)
	event.Group = cmp.Or(event.Group, within.Group, DefaultGroup)
	return []*ListedEvent{{Event: event, Home: within.Instance, EnabledIn: []string{within.Instance}}}, err
}
