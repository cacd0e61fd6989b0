package pipeline

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

const (
	// A round of looks comes at most so often and takes at most so many, which bounds its cost.
	lookEvery     = uint64(40 * time.Millisecond)
	looksPerRound = 256
)

// A Looker can see the threads of a live run.
type Looker interface {
	// Look finds out whether the thread of an open call is still in it, as of now or a little earlier.
	Look(call *calls.Call, now uint64) (found calls.Presence, asOf uint64)
	// EndRound follows each round of looks, even an empty one.
	EndRound()
	// Now returns the time on the records' clock.
	Now() uint64
}

// A CallWatcher is an [Output] that wants to hear of the calls that it may get later.
type CallWatcher interface {
	// Running takes a call each time that it is seen to go on, once it is known to pass the filters.
	Running(*calls.Call) error
}

// looks holds what has been seen until the records have caught up with it. Only they can tell that it was seen
// of the call that was meant, and not of a later one in its place.
type looks struct {
	looker Looker
	seen   []model.ProcessEvent
	// ended is when the last round did.
	ended uint64
}

// LookWith has the pipeline check on open calls. Call it before the first record.
func (p *Pipeline) LookWith(looker Looker) { p.looks.looker = looker }

// lookAgain passes on the last round of looks, and takes the next, when it is time for each.
func (p *Pipeline) lookAgain() error {
	l, now := &p.looks, p.Now()
	if l.looker == nil || now < l.ended {
		return nil
	}
	if err := p.passOnLooks(); err != nil {
		return err
	}
	if now < l.ended+lookEvery {
		return nil
	}
	for call := range p.stages.pairer.DueForLook(now, false) {
		l.take(call, l.looker.Now())
		if len(l.seen) == looksPerRound {
			break
		}
	}
	l.looker.EndRound()
	l.ended = l.looker.Now()
	return nil
}

// lookLast looks at every open call, after the last record.
func (p *Pipeline) lookLast() error {
	l, now := &p.looks, p.Now()
	if l.looker == nil {
		return nil
	}
	if now < l.ended {
		l.seen = nil
	}
	if err := p.passOnLooks(); err != nil {
		return err
	}
	for call := range p.stages.pairer.DueForLook(now, true) {
		l.take(call, now)
	}
	return p.passOnLooks()
}

func (l *looks) take(call *calls.Call, now uint64) {
	entry := &call.Entry
	found, asOf := l.looker.Look(call, now)
	event := model.ProcessEvent{
		Time: asOf, Pid: entry.Pid, RawTid: entry.RawTid, Goroutine: entry.Goroutine, Entered: entry.Time,
	}
	switch found {
	case calls.Inside:
		event.Kind = model.Inside
	case calls.Outside:
		event.Kind = model.Outside
	case calls.Unchecked:
		return
	}
	l.seen = append(l.seen, event)
}

func (p *Pipeline) passOnLooks() error {
	seen := p.looks.seen
	p.looks.seen = seen[:0]
	for _, event := range seen {
		if err := p.stages.sighted(event); err != nil {
			return err
		}
	}
	return nil
}

// sighted takes what a look found, live or from a recording.
func (s *stages) sighted(event model.ProcessEvent) error {
	call := s.pairer.Sighted(event)
	if call == nil {
		return nil
	}
	if s.recorder != nil {
		return s.recorder.Process(event)
	}
	watcher, watches := s.limiter.output.(CallWatcher)
	if watches && call.Presence == calls.Inside && s.pairer.Wants(call) {
		return watcher.Running(call)
	}
	return nil
}
