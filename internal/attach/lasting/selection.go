package lasting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text/suggest"
	"github.com/uprobe/uprobe/tracefs"
)

// Within narrows an operation. Empty fields do not narrow it.
type Within struct {
	Group, Instance string
}

func (sc Within) covers(e *ListedEvent) bool {
	return (sc.Group == "" || e.Group == sc.Group) &&
		(sc.Instance == "" || e.Home == sc.Instance || slices.Contains(e.EnabledIn, sc.Instance))
}

// InstanceFor returns the instance in which an operation on e takes place.
func (sc Within) InstanceFor(e *ListedEvent) string {
	if sc.Instance != "" {
		return sc.Instance
	}
	return e.Home
}

// List returns our events in the scope, or with others everyone's.
func (s *State) List(sc Within, others bool) []*ListedEvent {
	return s.where(func(e *ListedEvent) bool { return (others || e.Ours) && sc.covers(e) })
}

// All returns the events that were added in the scope, for an operation on every one.
func (s *State) All(sc Within) ([]*ListedEvent, error) {
	if s.Blind {
		return nil, errors.New("cannot tell which probes exist without reading tracefs; run as root, or name them")
	}
	return s.where(func(e *ListedEvent) bool {
		return e.Ours && sc.covers(e) && (sc.Instance == "" || e.Home == sc.Instance)
	}), nil
}

func (s *State) where(match func(*ListedEvent) bool) []*ListedEvent {
	return slices.DeleteFunc(slices.Clone(s.Events), func(e *ListedEvent) bool { return !match(e) })
}

// Select returns the events that names stand for. A name is GROUP/NAME, GROUP/, an event's NAME, or the function of ours.
func (s *State) Select(names []string, sc Within) ([]*ListedEvent, error) {
	var selected []*ListedEvent
	for _, name := range names {
		events, err := s.selectOne(name, sc)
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

func (s *State) selectOne(name string, sc Within) ([]*ListedEvent, error) {
	inGroup := func(e *ListedEvent) bool { return sc.Group == "" || e.Group == sc.Group }
	for _, reading := range []struct {
		several bool
		match   func(*ListedEvent) bool
	}{
		{true, func(e *ListedEvent) bool { return e.Group+"/" == name || e.Group+"/"+e.Name == name }},
		{false, func(e *ListedEvent) bool { return e.Ours && inGroup(e) && e.Name == name }},
		{true, func(e *ListedEvent) bool {
			return e.Ours && sc.covers(e) && !slices.ContainsFunc(e.Probes, func(site ListedProbe) bool { return site.Func != name })
		}},
		{false, func(e *ListedEvent) bool { return inGroup(e) && e.Name == name }},
	} {
		switch found := s.where(reading.match); {
		case len(found) > 1 && !reading.several:
			return nil, fmt.Errorf("%s is in several groups; say %s or %s", name, found[0].Event, found[1].Event)
		case len(found) > 0:
			return found, nil
		}
	}
	if s.Blind {
		return assumeEvent(name, sc)
	}
	var known []string
	for _, e := range s.Events {
		known = append(known, e.Name)
	}
	if near := suggest.Nearest(name[strings.IndexByte(name, '/')+1:], slices.Values(known)); len(near) > 0 {
		return nil, fmt.Errorf("there is no probe named %s%s", name, suggest.Hint(near))
	}
	return nil, fmt.Errorf("there is no probe named %s; `uprobe list --all` shows those that exist", name)
}

func assumeEvent(name string, sc Within) ([]*ListedEvent, error) {
	event, err := tracefs.ParseEvent(name)
	if event.Group == "" {
		event.Group = sc.Group
	}
	if event.Group == "" {
		event.Group = DefaultGroup
	}
	return []*ListedEvent{{Event: event, Home: sc.Instance, EnabledIn: []string{sc.Instance}}}, err
}
