package session

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// scope returns the processes that the run is about.
func (s *Session) scope() procs.Scope {
	return procs.Scope{Pid: s.tracedPid(), NoChildren: s.NoChildren, OnExec: s.command != nil}
}

// watchFamilyForPerf must come before the probes are attached, so that no escape is missed.
func (s *Session) watchFamilyForPerf() (err error) {
	if s.family != nil {
		return nil
	}
	s.family, err = procs.WatchFamily(s.scope())
	switch {
	case errors.Is(err, unix.ESRCH):
		return s.endedEarly()
	case err != nil:
		return fmt.Errorf("%w: %w", ring.ErrPerfUnavailable, err)
	}
	return nil
}

// watchFamilyForInstance serves to end calls at an exec, and where the instance's list of threads cannot be read.
func (s *Session) watchFamilyForInstance() {
	scope := s.scope()
	needed := s.layout.Table.Calls
	if !procs.InInitialNamespace() {
		needed = scope.Pid != 0
	}
	if s.family != nil || !needed {
		return
	}
	scope.NoChildren = false // some kernels cannot leave them out, and their execs end none of our calls
	var err error
	if s.family, err = procs.WatchFamily(scope); err != nil {
		s.narrate(fmt.Sprintf("Go without news of execs, as perf gives none (%v).", err))
	}
}

func (s *Session) closeFamily() error {
	if s.family == nil {
		return nil
	}
	return s.family.Close()
}

// A feed passes a run's records to its sink, in order with the news of its processes.
type feed struct {
	session *Session
	sink    model.Sink
	// waiting holds the news that is ahead of the records, and there is no other up to complete.
	waiting  []procs.Happening
	complete uint64
	// doubted is the last thread that could not be placed in a process.
	doubted int
}

func (f *feed) record(record *model.Record) error {
	if err := f.catchUp(record.Time); err != nil {
		return err
	}
	if s := f.session; s.NoChildren && !s.usePerf && record.Lost == 0 {
		return f.recordIfOwn(record)
	}
	return f.sink.Record(record)
}

// recordIfOwn leaves out children, as an instance can follow new threads only by following them too.
func (f *feed) recordIfOwn(record *model.Record) error {
	const commonPidOffset = 4
	s := f.session
	tid := int(int32(binary.NativeEndian.Uint32(record.Data[commonPidOffset:])))
	switch pid, _ := s.names.Task(tid); {
	case pid == s.tracedPid():
		return f.sink.Record(record)
	case pid == 0 && tid != f.doubted:
		f.doubted = tid
		return f.sink.Process(model.ProcessEvent{Kind: model.Untracked, Time: record.Time})
	}
	return nil
}

func (f *feed) idle(now uint64) error {
	if err := f.catchUp(now); err != nil {
		return err
	}
	return f.sink.Idle(now)
}

// catchUp passes on the news up to a time.
func (f *feed) catchUp(time uint64) error {
	family := f.session.family
	if family == nil {
		return nil
	}
	if time > f.complete {
		var news []procs.Happening
		news, f.complete = family.Take()
		f.waiting = append(f.waiting, news...)
	}
	for len(f.waiting) > 0 && f.waiting[0].Time <= time {
		event := f.waiting[0]
		f.waiting = f.waiting[1:]
		if err := f.pass(event); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) pass(event procs.Happening) error {
	s := f.session
	news := model.ProcessEvent{Time: event.Time, Pid: event.Pid, RawTid: s.names.rawTid(event.Pid)}
	switch {
	case event.Kind == procs.Execed && s.layout.Table.Calls:
		news.Kind = model.Exec
	case event.Kind == procs.Escaped:
		scope, readmitted := s.family.Readmit(event.Pid)
		if !s.usePerf { // an instance has not lost it
			return nil
		}
		if readmitted {
			s.reattach(scope)
		}
		news.Kind = model.Escape
	case event.Kind == procs.Overflowed && s.usePerf:
		news.Kind = model.Untracked
	default:
		return nil
	}
	return f.sink.Process(news)
}

func (s *Session) reattach(scope procs.Scope) {
	if err := s.reader.Reattach(scope); err != nil && !errors.Is(err, unix.ESRCH) {
		s.Notify(fmt.Sprintf("Process %d escaped tracing, and cannot be traced again: %v.", scope.Pid, err))
	}
}
