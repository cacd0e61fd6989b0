package procs

import "slices"

type changeKind uint8

const (
	forked changeKind = iota
	execed
	exited
	mapped
	// surveyed carries what /proc showed of a process's mappings.
	surveyed
	// missed marks the end of a time from which records may have been lost.
	missed
)

// A change is something that happened to a task.
type change struct {
	kind                 changeKind
	time                 uint64
	pid, tid             int
	parentPID, parentTID int
	maps                 []*mapping
	generated            spans
}

func (t *Tracker) apply(c *change) {
	if c.kind == missed {
		t.tasks.distrust(c.time)
		return
	}
	if c.pid <= 0 || c.tid <= 0 {
		return // outside our PID namespace
	}
	if c.kind == forked {
		t.fork(c)
		return
	}
	task := t.tasks.ensure(c.pid, c.tid)
	switch p := task.process; c.kind {
	case execed:
		// A thread that execs takes over the id of the main thread, which exits.
		task.gone = false
		p.addImage(&image{since: c.time})
	case exited:
		t.tasks.retire(task)
	case mapped:
		p.current().add(c.maps[0])
		t.pin(c)
	case surveyed:
		if t.sideBand == nil {
			p.addSnapshot(c.maps, c.time)
		} else if in := p.imageAt(c.time); in != nil && in.base != nil && in.base.maps == nil {
			in.base.maps, in.base.generated = c.maps, c.generated
		}
		t.pin(c)
	}
}

// missedSince notes that the kernel may have dropped changes from a time until now.
func (t *Tracker) missedSince(time uint64) {
	if !t.options.Maps {
		return // a thread's process can still be had from its exit, or from /proc
	}
	const keptSpans = 64
	if len(t.blind) == keptSpans {
		t.blind[1][0] = t.blind[0][0]
		t.blind = slices.Delete(t.blind, 0, 1)
	}
	now := t.clock.Now()
	t.blind = append(t.blind, [2]uint64{time, now})
	t.pending = append(t.pending, change{kind: missed, time: now})
}

func (t *Tracker) wasBlind(time uint64) bool {
	return slices.ContainsFunc(t.blind, func(span [2]uint64) bool { return span[0] < time && time < span[1] })
}

func (t *Tracker) fork(c *change) {
	child := &process{pid: c.pid}
	if c.parentPID > 0 {
		parent := t.tasks.ensure(c.parentPID, c.parentTID).process
		if parent.pid == c.pid {
			child = parent
		} else if t.options.Maps {
			child.traced = parent.traced
			child.images = []*image{parent.current().fork()}
			child.ancestors = [...]int{parent.pid, parent.ancestors[0], parent.ancestors[1]}
		}
	}
	t.tasks.add(c.tid, child, c.time)
}

// pin keeps hold of one process's files, which may be deleted or out of reach
// by the time that a name is wanted. To do so for all processes would stop
// others from unmounting.
func (t *Tracker) pin(c *change) {
	p := t.tasks.byTID[c.tid].process
	if p.traced || len(t.options.Pids) > 0 && !t.options.Everywhere {
		for _, m := range c.maps {
			t.objects.pin(m, p, c.tid)
		}
	}
}

// snapshot reads a process's mappings, to be applied in their turn: by then it
// is known whether they are those from before or after an exec.
func (t *Tracker) snapshot(pid int) {
	if !t.options.Maps {
		return
	}
	if c, ok := surveyOne(pid, t.clock); ok {
		t.pending = append(t.pending, c)
	}
}

func (t *Tracker) mappingAt(p *process, time, address uint64) *mapping {
	if t.sideBand == nil {
		if time > p.lookedAt {
			t.lookAt(p, p.pid)
		}
		return p.betweenSnapshots(time, address)
	}
	in := p.imageAt(time)
	if in == nil {
		return nil
	}
	if m := in.find(time, address); m != nil || in.base == nil || in.base.maps != nil || time <= p.lookedAt {
		return m
	}
	// A process that has gone may have left its parent with the same mappings.
	t.lookAt(p, p.pid)
	if in.base.maps == nil && p.ancestors[0] != 0 {
		t.lookAt(p, p.ancestors[0])
	}
	return in.find(time, address)
}

func (t *Tracker) lookAt(p *process, pid int) {
	t.snapshot(pid)
	t.catchUp()
	p.lookedAt = t.updated
}
