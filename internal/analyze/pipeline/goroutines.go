package pipeline

import (
	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/analyze/goroutines"
	"github.com/uprobe/uprobe/internal/model"
)

// goroutineStage keeps the hits in Go's scheduler from the later stages. A live run makes changes of state from them,
// which is what a recording stores in their place.
type goroutineStage struct {
	// Handler is the next stage.
	decode.Handler
	all *stages
}

// addGoroutines puts that stage first after the decoder, if the run has such probes.
func (s *stages) addGoroutines(table *model.Table) {
	if !table.FollowsGoroutines() {
		return
	}
	stage := goroutineStage{Handler: s.afterDecoder, all: s}
	s.afterDecoder = stage
	if s.states.watcher != nil && s.states.stacks != nil {
		s.states.goroutines = goroutines.NewFollower(stage)
	}
}

func (stage goroutineStage) Hit(hit *model.Hit) error {
	s, follower := stage.all, stage.all.states.goroutines
	if hit.Probe.Role.Schedules() {
		s.spent = !s.passedOn
		if follower == nil {
			return nil
		}
		return follower.Step(hit, s.record.Sample)
	}
	s.passedOn = true
	if follower != nil && hit.Probe.Role == model.RoleEntry && hit.Goroutine != 0 && !hit.Rejected {
		if err := follower.Enter(hit); err != nil {
			return err
		}
	}
	return stage.Handler.Hit(hit)
}

func (stage goroutineStage) Lost(loss model.Loss) error {
	if follower := stage.all.states.goroutines; follower != nil {
		if err := follower.Lost(loss.Time); err != nil {
			return err
		}
	}
	return stage.Handler.Lost(loss)
}

// InCall implements [goroutines.Run].
func (stage goroutineStage) InCall(pid int, goroutine uint64) bool {
	return stage.all.pairer.GoroutineInCall(pid, goroutine)
}

// Unwind implements [goroutines.Run].
func (stage goroutineStage) Unwind(tid int, time uint64, sample *model.Sample) *model.Stack {
	return stage.all.states.stacks.Of(tid, time, sample)
}

// Change implements [goroutines.Run].
func (stage goroutineStage) Change(change *model.StateChange) error {
	return stage.all.states.watcher.Change(change)
}
