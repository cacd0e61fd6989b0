package pipeline

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// The records' clock and the wall clock run at one speed, so they part only by jumps. Smaller ones are noise.
const leastClockJump = time.Millisecond

// maxClockJumps bounds what is remembered of a clock that is set all the time.
const maxClockJumps = 1024

// wallClock turns the records' times into Unix time.
type wallClock struct {
	// first is the offset before the jumps, which are in order.
	first time.Duration
	jumps []model.ProcessEvent
	// measure is nil unless the run is live.
	measure func() time.Duration
}

func (w *wallClock) offsetAt(at uint64) time.Duration {
	for _, jump := range slices.Backward(w.jumps) {
		if jump.Time <= at {
			return jump.WallOffset
		}
	}
	return w.first
}

func (w *wallClock) add(jump model.ProcessEvent) {
	if len(w.jumps) == maxClockJumps {
		w.first, w.jumps = w.jumps[0].WallOffset, w.jumps[1:]
	}
	w.jumps = append(w.jumps, jump)
}

// WatchWallClock has the pipeline notice when the offset that measure returns has jumped.
func (p *Pipeline) WatchWallClock(measure func() time.Duration) { p.stages.wall.measure = measure }

// Wall implements [Progress].
func (p *Pipeline) Wall(at uint64) time.Time {
	return time.Unix(0, int64(at)+int64(p.stages.wall.offsetAt(at)))
}

func (s *stages) checkWallClock() error {
	if s.wall.measure == nil {
		return nil
	}
	offset := s.wall.measure()
	if (offset - s.wall.offsetAt(s.now)).Abs() < leastClockJump {
		return nil
	}
	return s.Process(model.ProcessEvent{Kind: model.ClockSet, Time: s.now, WallOffset: offset})
}
