package ring

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// A lane is a source and the one record that has been taken from it.
type lane struct {
	source source
	head   model.Record
	filled bool
	gap    bool
	polled bool
}

// A merge finds the oldest record among many lanes.
type merge struct {
	lanes []*lane
	// heads has the time of each filled lane's head.
	heads tournament
	// gaps holds the lanes whose head is a gap: they are losing events at the
	// time that the stream has reached.
	gaps []*lane
	// end is when draining began, the latest time that a gap can have.
	end uint64
}

// add comes before any record is taken.
func (m *merge) add(s source) {
	m.lanes = append(m.lanes, &lane{source: s})
	m.heads = newTournament(len(m.lanes))
}

// refill asks every empty lane for a record. It goes backwards, so that the first lane wins a tie.
func (m *merge) refill(final bool) error {
	for i, l := range slices.Backward(m.lanes) {
		if l.filled {
			continue
		}
		if err := m.advance(i, final); err != nil {
			return err
		}
	}
	return nil
}

// advance replaces a lane's head with its successor.
func (m *merge) advance(index int, final bool) (err error) {
	l := m.lanes[index]
	l.filled, err = l.source.next(&l.head, final)
	if l.gap || l.head.Lost != 0 {
		m.noteGap(l, final)
	}
	time := uint64(never)
	if l.filled {
		time = l.head.Time
	}
	m.heads.set(index, time)
	return err
}

// noteGap takes a lane whose head has become a gap, or has ceased to be one.
func (m *merge) noteGap(l *lane, final bool) {
	m.gaps = slices.DeleteFunc(m.gaps, func(other *lane) bool { return other == l })
	l.gap = l.filled && l.head.Lost != 0
	if !l.gap {
		return
	}
	m.gaps = append(m.gaps, l)
	if final {
		l.head.Time = min(l.head.Time, m.end)
	}
}

// absorb counts an event as lost in a gap that is open on another CPU, if any.
func (m *merge) absorb(record *model.Record) bool {
	if len(m.gaps) == 0 || record.Lost != 0 {
		return false
	}
	gap := &m.gaps[0].head
	gap.Lost = max(gap.Lost, 0) + 1
	return true
}
