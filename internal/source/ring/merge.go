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
	// heap holds the filled lanes, the oldest head first. It is sifted here
	// because container/heap's indirect calls would double the cost of a record.
	heap []*lane
	// gaps holds the lanes whose head is a gap: they are losing events at the
	// time that the stream has reached.
	gaps []*lane
	// end is when draining began, the latest time that a gap can have.
	end uint64
}

func (m *merge) add(s source) { m.lanes = append(m.lanes, &lane{source: s}) }

// refill asks every empty lane for a record.
func (m *merge) refill(final bool) error {
	for _, l := range m.lanes {
		if l.filled {
			continue
		}
		if err := m.fill(l, final); err != nil {
			return err
		}
		if l.filled {
			m.heap = append(m.heap, l)
			m.up(len(m.heap) - 1)
		}
	}
	return nil
}

func (m *merge) fill(l *lane, final bool) (err error) {
	if l.gap {
		m.gaps = slices.DeleteFunc(m.gaps, func(other *lane) bool { return other == l })
	}
	l.filled, err = l.source.next(&l.head, final)
	l.gap = l.filled && l.head.Lost != 0
	if l.gap {
		m.gaps = append(m.gaps, l)
		if final {
			l.head.Time = min(l.head.Time, m.end)
		}
	}
	return err
}

// oldest returns the next record, or nil if all lanes are empty.
func (m *merge) oldest() *model.Record {
	if len(m.heap) == 0 {
		return nil
	}
	return &m.heap[0].head
}

// advance replaces the oldest record with its successor.
func (m *merge) advance(final bool) error {
	err := m.fill(m.heap[0], final)
	if !m.heap[0].filled {
		last := len(m.heap) - 1
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
	}
	m.down()
	return err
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

func (m *merge) up(i int) {
	for i > 0 {
		parent := (i - 1) / 2
		if m.heap[parent].head.Time <= m.heap[i].head.Time {
			return
		}
		m.heap[parent], m.heap[i], i = m.heap[i], m.heap[parent], parent
	}
}

// down leaves the top in place on a tie, which keeps a stack with its event.
func (m *merge) down() {
	heap := m.heap
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].head.Time < heap[child].head.Time {
			child++
		}
		if heap[i].head.Time <= heap[child].head.Time {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
