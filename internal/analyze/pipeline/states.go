package pipeline

import (
	"github.com/uprobe/uprobe/internal/analyze/goroutines"
	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/model"
)

// A StateWatcher is an [Output] that also takes what threads did between their hits, in order with those.
type StateWatcher interface {
	// Change takes a change that is valid only during the call.
	Change(*model.StateChange) error
}

// stateStage takes changes of state to the output. They pass the decoder and the pairer by.
type stateStage struct {
	// watcher is nil unless the output is one, and stacks in a saved run.
	watcher StateWatcher
	stacks  *stacks.Threads
	// goroutines is nil unless the run is live, and follows them.
	goroutines *goroutines.Follower
}

func newStateStage(table *model.Table, names model.Names, output Output) stateStage {
	var stage stateStage
	stage.watcher, _ = output.(StateWatcher)
	if live, isLive := names.(stacks.Live); isLive && table.States != model.NoStates {
		stage.stacks = stacks.NewThreads(live)
	}
	return stage
}

func (stage stateStage) close() {
	if stage.stacks != nil {
		stage.stacks.Close()
	}
}

// change unwinds a sample only if it tells of a traced call, as most of a server's waits are for its next request.
func (s *stages) change(record *model.Record) error {
	change, stage := record.Change, s.states
	if stage.watcher == nil {
		return nil
	}
	switch {
	case record.Sample == nil || stage.stacks == nil || !s.inCall(change.Tid):
	case change.Kind == model.Woken:
		change.WakerStack = stage.stacks.Of(change.Waker.Tid, change.Time, record.Sample)
	default:
		change.Stack = stage.stacks.Of(change.Tid, change.Time, record.Sample)
	}
	if err := stage.watcher.Change(change); err != nil || stage.goroutines == nil {
		return err
	}
	return stage.goroutines.ThreadChange(change)
}

// inCall reports whether a thread, or the goroutine that is on it, has a call open.
func (s *stages) inCall(tid int) bool {
	return s.pairer.InCall(tid) || s.states.goroutines != nil && s.states.goroutines.Carries(tid)
}
