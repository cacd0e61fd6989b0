// Package lasting keeps probes that last until they are removed. The kernel holds all its state.
//
// Each operation reads a [State] and returns the steps that it would take.
package lasting

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/uprobe/uprobe/tracefs"
)

// DefaultGroup holds our probes unless the user names another.
const DefaultGroup = "uprobe"

// ListedEvent is a uprobe event, ours or not.
type ListedEvent struct {
	tracefs.Event
	Probes []ListedProbe
	// Ours says that `add` made it.
	Ours bool
	// Home is the instance that it was added to; "" is the top level.
	Home string
	// EnabledIn names the instances in which it is enabled.
	EnabledIn []string
	// Filter is set wherever the event is enabled.
	Filter string

	companions []tracefs.Event
	ownsHome   bool
	unguarded  bool
}

// ListedProbe is one probe of an event.
type ListedProbe struct {
	// Definition is the definition as the kernel lists it.
	Definition tracefs.Probe
	Hits       uint64
	// Path is the file's real path, and Func the function, which is "" for other people's probes.
	Path, Func string
	// Return covers both kernel return probes and probes on a function's exits.
	Return bool
	// TailJump says that the exit is a jump to another function, so the function has yet to return.
	TailJump bool
	// Approximate says that the hits are not known to equal calls.
	Approximate bool
	identity    identity
}

// State is the kernel's uprobes at one moment.
type State struct {
	FS     *tracefs.FS
	Events []*ListedEvent
	// Blind says that the kernel could not be read, so a script is being prepared on trust.
	Blind bool
	// enabled lists the enabled events of every kind, for each instance that exists.
	enabled map[string][]tracefs.Event
	// orphans each have one companion whose probes are gone, or were never defined.
	orphans []*ListedEvent
	// unshared says that the kernel has no immediates, and so no companions.
	unshared bool
}

// Assume returns the state of a kernel without probes.
func Assume(tfs *tracefs.FS) *State {
	return &State{FS: tfs, Blind: true, enabled: map[string][]tracefs.Event{"": nil}}
}

// Read returns the kernel's state, without hit counts.
func Read(tfs *tracefs.FS) (*State, error) {
	probes, err := tfs.Probes()
	if err != nil {
		return nil, err
	}
	counts := make([]tracefs.Count, len(probes))
	for i, p := range probes {
		counts[i].Probe = p
	}
	return stateOf(tfs, counts)
}

// ReadWithHits returns the kernel's state for display. It may lack probes that are just being defined or removed.
func ReadWithHits(tfs *tracefs.FS) (*State, error) {
	counts, err := tfs.Counts()
	if err != nil {
		return nil, err
	}
	return stateOf(tfs, counts)
}

func stateOf(tfs *tracefs.FS, counts []tracefs.Count) (*State, error) {
	instances, err := tfs.Instances()
	if err != nil {
		return nil, err
	}
	shares, err := tfs.SharesEvents()
	if err != nil {
		return nil, err
	}
	s := &State{FS: tfs, enabled: map[string][]tracefs.Event{}, unshared: !shares}
	s.join(counts)
	for _, in := range instances {
		enabled, err := in.EnabledEvents()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) { // just removed
			continue
		}
		if err != nil {
			return nil, err
		}
		s.enabled[in.Name()] = enabled
		for _, e := range s.Events {
			if slices.Contains(enabled, e.Event) {
				e.EnabledIn = append(e.EnabledIn, in.Name())
			}
		}
	}
	s.guessHomes()
	return s, nil
}

// join groups probes into events and gives each its label.
func (s *State) join(counts []tracefs.Count) {
	type probeKey struct {
		event  tracefs.Event
		offset uint64
	}
	type companionLabel struct {
		label
		companion tracefs.Probe
	}
	var labels []companionLabel
	var probes []tracefs.Count
	unclaimed := map[probeKey][]companionLabel{}
	for _, c := range counts {
		l, isCompanion := readLabel(c.Probe)
		if !isCompanion {
			probes = append(probes, c)
			continue
		}
		key := probeKey{l.event, c.Probe.Offset}
		labels = append(labels, companionLabel{l, c.Probe})
		unclaimed[key] = append(unclaimed[key], companionLabel{l, c.Probe})
	}

	byName := map[tracefs.Event]*ListedEvent{}
	owned := map[tracefs.Event]bool{}
	for _, c := range probes {
		e := byName[c.Probe.Event]
		if e == nil {
			e = &ListedEvent{Event: c.Probe.Event, Ours: s.unshared && c.Probe.Event.Group == DefaultGroup}
			byName[e.Event] = e
			s.Events = append(s.Events, e)
		}
		key := probeKey{e.Event, c.Probe.Offset}
		if len(unclaimed[key]) == 0 {
			e.Probes = append(e.Probes, ListedProbe{
				Definition: c.Probe, Hits: c.Hits, Path: c.Probe.Path, Return: c.Probe.Return,
			})
			continue
		}
		l := unclaimed[key][0]
		unclaimed[key] = unclaimed[key][1:]
		e.addLabelled(c, l.label, l.companion.Event)
		owned[l.companion.Event] = true
	}

	for _, l := range labels {
		if owned[l.companion.Event] {
			continue
		}
		owned[l.companion.Event] = true
		orphan := &ListedEvent{Event: l.event}
		orphan.addLabelled(tracefs.Count{Probe: l.companion}, l.label, l.companion.Event)
		s.orphans = append(s.orphans, orphan)
	}
}

// addLabelled adds a probe of ours. The first label speaks for the whole event.
func (e *ListedEvent) addLabelled(c tracefs.Count, l label, companion tracefs.Event) {
	if len(e.companions) == 0 {
		e.Ours, e.Home, e.Filter = true, l.instance, l.filter
		e.ownsHome, e.unguarded = l.ownsInstance, l.unguarded
	}
	if !slices.Contains(e.companions, companion) {
		e.companions = append(e.companions, companion)
	}
	e.Probes = append(e.Probes, ListedProbe{
		Definition: c.Probe, Hits: c.Hits, Path: l.path, Func: l.name,
		Return: c.Probe.Return || l.leaves, TailJump: l.tailJump, Approximate: l.approximate, identity: l.identity,
	})
}

func (s *State) event(name tracefs.Event) *ListedEvent {
	for _, e := range s.Events {
		if e.Event == name {
			return e
		}
	}
	return nil
}

// HasInstance reports whether the instance exists.
func (s *State) HasInstance(name string) bool {
	_, exists := s.enabled[name]
	return exists
}

// Others returns the events of any kind that are enabled in an instance and are not ours.
func (s *State) Others(instance string) []tracefs.Event {
	return slices.DeleteFunc(slices.Clone(s.enabled[instance]), func(name tracefs.Event) bool {
		e := s.event(name)
		return e != nil && e.Ours
	})
}
