package procs

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseMapping(t *testing.T) {
	for line, want := range map[string]Mapping{
		`00401000-00402000 r-xp 00001000 fe:01 1234      /a b\012c (deleted)`: {
			Start: 0x401000, End: 0x402000, Offset: 0x1000, Executable: true, Device: unix.Mkdev(0xfe, 1), Inode: 1234, Path: "/a b\nc", Deleted: true,
		},
		"7f00-7f80 rw-p 00000000 00:00 0 ": {Start: 0x7f00, End: 0x7f80, Writable: true},
	} {
		if got, ok := parseMapping(line); !ok || got != want {
			t.Errorf("%q: got %+v, %v", line, got, ok)
		}
	}
	if got, ok := parseMapping("7f00 rw-p"); ok {
		t.Errorf("a cut line gave %+v", got)
	}
}

func TestMapsHoldsOurOwnCode(t *testing.T) {
	maps, err := Maps(os.Getpid())
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	code := uint64(reflect.ValueOf(Maps).Pointer())
	if !slices.ContainsFunc(maps, func(m Mapping) bool { return m.Start <= code && code < m.End && m.Executable && m.Path == self }) {
		t.Errorf("%#x of %s is not in %+v", code, self, maps)
	}
}

// scripted returns a tracker that is told of changes by the test, with ids that
// no real task can have.
func scripted() (tracker *Tracker, firstID int) {
	tracker = newTracker(Options{}, &sideBand{}, nil)
	tracker.options.Maps = true
	return tracker, 1 << 23
}

func mapAt(pid int, time, start uint64, path string) change {
	m := &mapping{region: region{start: start, end: start + 0x1000, path: path}, time: time}
	return change{kind: mapped, time: time, pid: pid, tid: pid, maps: []*mapping{m}}
}

func TestReusedIDsAndAddresses(t *testing.T) {
	tracker, id := scripted()
	parent, child := id, id+1
	fork := func(time uint64) change {
		return change{kind: forked, time: time, pid: child, tid: child, parentPID: parent, parentTID: parent}
	}
	// As from two CPUs, one read after the other.
	tracker.pending = []change{
		fork(30), {kind: exited, time: 50, pid: child, tid: child}, fork(60), mapAt(child, 70, 0x1000, ""),
		{kind: execed, time: 10, pid: parent, tid: parent}, mapAt(parent, 20, 0x1000, "[first]"), mapAt(parent, 40, 0x1000, "[second]"),
	}
	tracker.Update()
	for _, at := range []place{
		{tid: parent, time: 15}, {tid: parent, time: 25, name: "[first]"}, {tid: parent, time: 75, name: "[second]"},
		{tid: child, time: 45, name: "[first]"}, {tid: child, time: 65, name: "[second]"}, {tid: child, time: 75},
	} {
		if got := tracker.Symbol(at.tid, at.time, 0x1800); got != at.name {
			t.Errorf("%+v: got %q", at, got)
		}
	}
}

func TestMemoryIsBoundedUnderChurn(t *testing.T) {
	tracker, firstID := scripted()
	parent := os.Getpid()
	tracker.pending = []change{{kind: execed, pid: parent, tid: parent}, mapAt(parent, 0, 0x9000, "[program]")}
	tracker.Update()
	p := tracker.tasks.byTID[parent].process
	for i := 1; i <= 5*keptTasks; i++ {
		child, time := firstID+i, uint64(i)
		tracker.pending = append(tracker.pending,
			change{kind: forked, time: time, pid: child, tid: child, parentPID: parent, parentTID: parent},
			mapAt(parent, time, 0x1000, "[plugin]"))
		if i%2 == 0 { // the other exits go unreported
			tracker.pending = append(tracker.pending, change{kind: exited, time: time, pid: child, tid: child})
		}
		if i%100 == 0 {
			tracker.Update()
		}
	}
	if tasks, maps := len(tracker.tasks.byTID), len(p.current().maps); tasks > keptTasks+2000 || maps > keptMappings {
		t.Errorf("%d tasks and %d mappings are kept", tasks, maps)
	}
	if got := tracker.Symbol(parent, 5*keptTasks, 0x9000); got != "[program]" {
		t.Errorf("the oldest mapping is now %q", got)
	}
}
