package session

import (
	"encoding/binary"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/route"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// audit finds hits that vanished without a trace, as one does whose strings overflow the kernel's
// page, by comparing the kernel's hit counts with what arrived. A nil audit finds nothing.
type audit struct {
	// ids are those of the events that can vanish, and kernelHits returns the kernel's count for them.
	ids        map[uint16]bool
	kernelHits func() (hits uint64, known bool)
	// scoped says that the kernel's count may include processes that are not traced.
	scoped bool
	notify func(diag.Diagnostic)

	before, after, arrived uint64
}

// startAudit counts from inside the recording's window, so that a shortfall is never imagined.
func (s *Session) startAudit() *audit {
	countsBystanders := s.route.Sharing != route.Unshared && !s.stream.Confined
	names, ids := map[string]bool{}, map[uint16]bool{}
	for i, event := range s.layout.Events {
		if !event.Strings {
			continue
		}
		if event.Return && s.table.Calls {
			continue // such a call shows as unfinished
		}
		// The kernel counts a return probe at entry, and any probe before it filters by value or by process.
		if event.Return || event.Filter != "" || countsBystanders {
			s.notef("The kernel drops a hit whose :string values near 4 KB, and this run cannot count such hits; " +
				":cstring has no such limit.")
			return nil
		}
		if format, err := events.ParseFormat(strings.NewReader(s.table.Formats[i])); err == nil {
			names[event.Name], ids[uint16(format.ID)] = true, true
		}
	}
	if len(names) == 0 {
		return nil
	}
	canVanish := func(probe tracefs.Probe) bool { return names[probe.Event.Name] }
	kernelHits := func() (uint64, bool) { return s.instance.Hits(s.layout, canVanish) }
	before, known := kernelHits()
	if !known {
		return nil
	}
	scoped := !s.config.Scope.IsEverything()
	return &audit{ids: ids, kernelHits: kernelHits, scoped: scoped, notify: s.config.Notify, before: before}
}

// counting returns an emit that also counts the records that could have vanished.
func (a *audit) counting(emit func(*model.Record) error) func(*model.Record) error {
	if a == nil {
		return emit
	}
	const idSize = 2
	// Records come in runs of one event, so remembering the last spares most look-ups.
	var lastID uint16
	lastCounts := false
	return func(r *model.Record) error {
		if len(r.Data) >= idSize {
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

// finish takes the kernel's count just before the recording stops.
func (a *audit) finish() {
	if a == nil {
		return
	}
	if hits, known := a.kernelHits(); known {
		a.after = hits
	}
}

// unseen returns the hits that surely vanished. Those that may have been another process's get a notice instead.
func (a *audit) unseen(lost uint64) uint64 {
	if a == nil {
		return 0
	}
	shortfall := a.after - min(a.after, a.before+a.arrived+lost)
	if shortfall == 0 || !a.scoped {
		return shortfall
	}
	a.notify(diag.Notef("The kernel counted %s that never arrived. Either other processes ran the function meanwhile, "+
		"or :string values near 4 KB made it drop them; :cstring has no such limit.", text.Count(shortfall, "hit")))
	return 0
}
