package pipeline

import (
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/model"
)

// stages takes each record, once all that belongs to it has come, through to the output.
type stages struct {
	decoder *decode.Decoder
	// afterDecoder is the pairer, or in a run with stacks the stage before it.
	afterDecoder decode.Handler
	stacks       *stacks.Maker
	pairer       *calls.Pairer
	limiter      limiter
	states       stateStage
	// recorder and watcher are nil unless the output is one.
	recorder Recorder
	watcher  ProcessWatcher
	wall     wallClock
	// record is the one that is being decoded.
	record *model.Record
	// passedOn says that one of its hits has passed the [goroutineStage], and spent that all of them ended there.
	passedOn, spent bool
	// now is the time up to which everything has come this far.
	now uint64
}

func (s *stages) Record(record *model.Record) error {
	s.record, s.now = record, max(s.now, record.Time)
	s.passedOn, s.spent = false, false
	err := s.decoder.Record(record, s.afterDecoder)
	if s.recorder != nil && !s.spent {
		if failed := s.recorder.Record(record); failed != nil {
			return failed
		}
	}
	return err
}

func (s *stages) Process(event model.ProcessEvent) error {
	s.now = max(s.now, event.Time)
	if event.Kind == model.Inside || event.Kind == model.Outside {
		return s.sighted(event)
	}
	if event.Kind == model.ClockSet {
		s.wall.add(event)
	}
	err := s.decoder.Process(event, s.afterDecoder)
	if s.watcher != nil {
		if failed := s.watcher.Process(event); failed != nil {
			return failed
		}
	}
	return err
}

// stackStage gives each hit its stack on the way to the pairer.
type stackStage struct{ all *stages }

func (stage stackStage) Hit(hit *model.Hit) error {
	s := stage.all
	hit.Stack = s.stacks.Of(hit, s.record)
	if hit.Stack != nil && s.recorder != nil {
		s.recorder.Stack(model.ProbeStack{Probe: hit.ProbeID, Stack: hit.Stack})
	}
	return s.pairer.Hit(hit)
}

func (stage stackStage) Lost(loss model.Loss) error {
	stage.all.stacks.Lost()
	return stage.all.pairer.Lost(loss)
}

func (stage stackStage) Exec(exec model.ProcessEvent) error { return stage.all.pairer.Exec(exec) }
