package session

import (
	"encoding/binary"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/backend"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// A feed passes a run's records to its sink, in order with the news of its processes.
type feed struct {
	sink    model.Sink
	backend backend.Backend
	names   *names
	// readmit is told of each process that perf has let go of.
	readmit func(pid int)
	// family is nil if there is no news.
	family *procs.Family
	// followsCalls says that an exec matters, as it ends the calls that are open.
	followsCalls bool
	// onlyPids, if there are any, are the processes whose records are wanted, although their children's come too.
	onlyPids []int
	// onlyTids, if there are any, are the threads whose records are wanted, although others' may come too.
	onlyTids []int
	// hasStrangers says that the records of every process come, and the family knows which are wanted.
	hasStrangers bool
	// counting is nil unless a BPF program adds up hits, and now is then the clock of the records.
	counting *counting
	now      func() uint64

	// waiting holds the news that is ahead of the records, and there is no other up to complete.
	waiting  []procs.Happening
	complete uint64
	// doubted is the last thread that could not be placed in a process.
	doubted int
}

func (s *Session) newFeed(sink model.Sink) *feed {
	f := &feed{sink: sink, backend: s.backend, names: &s.names, family: s.stream.Family, followsCalls: s.table.Calls}
	f.readmit = s.readmitCaptures
	f.hasStrangers = s.stream.HasStrangers
	f.counting, f.now = s.counting, s.stream.Reader.Now
	if s.stream.HasChildren {
		f.onlyPids = s.processes().Pids
	}
	f.onlyTids = s.config.Scope.Tids
	return f
}

func (f *feed) record(record *model.Record) error {
	if f.family != nil || f.counting != nil {
		if err := f.catchUp(record.Time); err != nil {
			return err
		}
	}
	switch {
	case record.Lost != 0:
	case len(f.onlyTids) > 0 && !slices.Contains(f.onlyTids, threadOf(record)):
		return nil
	case len(f.onlyPids) > 0:
		return f.recordIfOwn(record)
	case f.hasStrangers, f.counting != nil && f.counting.byProcess:
		if !f.isTraced(record) {
			return nil
		}
	}
	return f.sink.Record(record)
}

// isTraced judges a record by its process, and lets any counter know.
func (f *feed) isTraced(record *model.Record) bool {
	pid, _ := f.names.Task(threadOf(record))
	isTraced := !f.hasStrangers || f.family.Has(pid, record.Time)
	if f.counting != nil {
		f.counting.learn(pid, isTraced, record.Time, f.now())
	}
	return isTraced
}

func threadOf(record *model.Record) (rawTid int) {
	const commonPidOffset = 4
	return int(int32(binary.NativeEndian.Uint32(record.Data[commonPidOffset:])))
}

// recordIfOwn leaves out the records of children.
func (f *feed) recordIfOwn(record *model.Record) error {
	tid := threadOf(record)
	pid, _ := f.names.Task(tid)
	switch {
	case slices.Contains(f.onlyPids, pid):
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
	if err := f.counting.pass(now, f.sink); err != nil {
		return err
	}
	return f.sink.Idle(now)
}

// catchUp passes on the news up to a time, and the counts of an interval that has ended by then.
func (f *feed) catchUp(time uint64) error {
	if err := f.counting.reach(time, f.sink); err != nil {
		return err
	}
	if f.family == nil {
		return nil
	}
	if time > f.complete {
		var news []procs.Happening
		news, f.complete = f.family.Take()
		f.waiting = append(f.waiting, news...)
	}
	for len(f.waiting) > 0 && f.waiting[0].Time <= time {
		news := f.waiting[0]
		f.waiting = f.waiting[1:]
		if err := f.pass(news); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) pass(news procs.Happening) error {
	event := model.ProcessEvent{Time: news.Time, Pid: news.Pid, RawTid: f.names.rawTid(news.Pid)}
	switch {
	case news.Kind == procs.Execed && f.followsCalls:
		event.Kind = model.Exec
	case news.Kind == procs.Forked:
		event.Kind = model.Fork
	case news.Kind == procs.ThreadExited:
		event.Kind, event.RawTid = model.Exit, f.names.rawTid(news.Tid)
	case news.Kind == procs.Escaped, news.Kind == procs.Overflowed:
		event.Kind = f.backend.Recover(news)
		if event.Kind == model.Escape {
			f.readmit(news.Pid)
		}
		if event.Kind == model.Untracked && f.counting != nil {
			f.counting.ExcludeNone() // one may be a child whose birth was missed
		}
	}
	if event.Kind == "" {
		return nil
	}
	return f.sink.Process(event)
}
