package session

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// audit finds hits that vanished without a trace, as one does whose strings overflow the kernel's
// page, by comparing the kernel's hit counts with what arrived. A nil audit finds nothing.
type audit struct {
	session *Session
	// names and ids are those of the events that can vanish.
	names                  map[string]bool
	ids                    map[uint16]bool
	before, after, arrived uint64
}

// startAudit counts from inside the recording's window, so that a shortfall is never imagined.
func (s *Session) startAudit() *audit {
	a := &audit{session: s, names: map[string]bool{}, ids: map[uint16]bool{}}
	for i, event := range s.layout.Events {
		if !event.Strings {
			continue
		}
		// The kernel counts a return probe at entry, and any probe before it filters by value or by process.
		if event.Return && s.layout.Table.Calls {
			continue // such a call shows as unfinished
		}
		if event.Return || event.Filter != "" || s.sharing != unshared && !s.usePerf {
			s.Notify("The kernel drops a hit whose :string values near 4 KB, and this run cannot count such hits; :cstring has no such limit.")
			return nil
		}
		if format, err := events.ParseFormat(strings.NewReader(s.layout.Table.Formats[i])); err == nil {
			a.names[event.Name], a.ids[uint16(format.ID)] = true, true
		}
	}
	if len(a.names) == 0 {
		return nil
	}
	var ok bool
	if a.before, ok = s.kernelHits(a.canVanish); !ok {
		return nil
	}
	return a
}

func (a *audit) canVanish(probe tracefs.Probe) bool { return a.names[probe.Event.Name] }

func (a *audit) counting(emit func(*model.Record) error) func(*model.Record) error {
	if a == nil {
		return emit
	}
	var lastID uint16
	lastCounts := false
	return func(r *model.Record) error {
		if len(r.Data) >= 2 {
			if id := binary.NativeEndian.Uint16(r.Data); id != lastID {
				lastID, lastCounts = id, a.ids[id]
			}
			if lastCounts {
				a.arrived++
			}
		}
		return emit(r)
	}
}

func (a *audit) finish() {
	if a != nil {
		if hits, ok := a.session.kernelHits(a.canVanish); ok {
			a.after = hits
		}
	}
}

// unseen returns the hits that surely vanished. Those that may have been another process's get a notice instead.
func (a *audit) unseen(lost uint64) uint64 {
	if a == nil {
		return 0
	}
	shortfall := a.after - min(a.after, a.before+a.arrived+lost)
	if shortfall == 0 || a.session.tracedPid() == 0 {
		return shortfall
	}
	a.session.Notify(fmt.Sprintf("The kernel counted %s that never arrived. Either other processes ran the function meanwhile, or :string values near 4 KB made it drop them; :cstring has no such limit.",
		text.Count(shortfall, "hit")))
	return 0
}

// kernelHits returns how often the run's probes fired, in any process; only those that are wanted count.
func (s *Session) kernelHits(wanted func(tracefs.Probe) bool) (hits uint64, ok bool) {
	counts, err := s.FS.Counts()
	found := 0
	for _, c := range counts {
		if c.Probe.Event.Group != s.buffer.Name || pack.IsPrimer(c.Probe) {
			continue
		}
		found++
		if wanted(c.Probe) {
			hits += c.Hits
		}
	}
	return hits, err == nil && found == len(s.layout.Definitions)
}
