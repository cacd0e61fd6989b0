package scheduler

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

func TestHandoversAreTheSwitchesOfFollowedThreads(t *testing.T) {
	plain := func(*observation) {}
	blocks, runs := passes(10, 0, 1, 2), passes(60, 0, 2, 1)
	preempted := blocks
	preempted.preempted = true
	stop := func(time uint64, place string) observation { return about(by(stopSample, time, 0, 1), at(place)) }
	frozen := stop(11, "frozen")
	frozen.snapshot.callchain = binary.NativeEndian.AppendUint64(nil, 0x110)
	for _, c := range []struct {
		name string
		seen []observation
		want string
	}{
		{"a wait", []observation{blocks, stop(11, "lock"), about(by(waking, 50, 0, 2), plain), runs},
			"blocked 10 at lock; woken 50 by t2/2; ran 60 10:t2"},
		{"a preemption", []observation{preempted, stop(11, "loop"), runs}, "preempted 10 at loop; ran 60 50:t2"},
		{"a frozen thread that is shown as running", []observation{preempted, frozen}, "blocked 10 at frozen"},
		{"a lost sample", []observation{blocks, runs}, "blocked 10; ran 60"},
		{"a lost sample at the end", []observation{blocks}, "blocked 10"},
		{"a lost sample before a loss", []observation{blocks, {kind: lost, time: 30, until: 40}, runs}, "blocked 10; lost 30; ran 60"},
		{"a sample twice", []observation{blocks, stop(11, "lock"), stop(12, "lock"), runs}, "blocked 10 at lock; ran 60"},
		{"the sample first", []observation{stop(9, "lock"), blocks, runs}, "blocked 10 at lock; ran 60"},
		{"the sample first and twice", []observation{stop(8, "lock"), stop(9, "lock"), blocks, runs}, "blocked 10 at lock; ran 60"},
		{"the last switch of one that has exited", []observation{by(exited, 9, 0, 1), blocks, runs}, "gone 9"},
		{"the CPU's samples", []observation{about(by(cpuSample, 5, 0, 1), at("loop")), by(exited, 9, 0, 1),
			about(by(cpuSample, 20, 0, 1), at("a stranger"))}, "sampled 5 at loop; gone 9"},
	} {
		sink := new(transcript)
		reasons := kernelReasons{{start: 0x100, end: 0x200, reason: model.OnStop}}
		events := &eventSet{tracepoints: new(tracepoints), byHandovers: true}
		tracker := newTracker(events, reasons, &quotas{byPid: map[int]lookup{1: {time: 1}}}, new(snapshots))
		tracker.sink = sink
		for _, seen := range append([]observation{by(born, 1, 0, 1)}, c.seen...) {
			if err := tracker.take(&seen); err != nil {
				t.Fatal(err)
			}
		}
		if err := tracker.flush(); err != nil {
			t.Fatal(err)
		}
		if got, want := strings.Join(sink.lines, "; "), "watched 1; "+c.want; got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, want)
		}
		if tracker.threads[2] != nil {
			t.Errorf("%s: a stranger is followed", c.name)
		}
	}
}

func TestANewThreadIsFollowedOnlyIfItHasTheEvents(t *testing.T) {
	const parent = 7
	all, threads := eventSet{takesNewThreads: true}, eventSet{takesNewThreads: true, onlyPids: []int{parent}}
	for _, c := range []struct {
		events eventSet
		pid    uint32
		want   kind
	}{
		{eventSet{}, parent, ignored},
		{threads, parent, born}, {threads, 9, ignored},
		{all, parent, born}, {all, 9, born},
	} {
		body, _ := binary.Append(nil, binary.NativeEndian, []uint32{c.pid, parent, 9, parent})
		body = binary.NativeEndian.AppendUint64(body, 100)
		q := queue{events: &c.events}
		var seen observation
		err := q.parseFork(&seen, &perfevent.Fields{Rest: body})
		if want := (observation{kind: c.want, pid: int32(c.pid), tid: 9, time: 100}); err != nil || seen != want {
			t.Errorf("%+v gave %+v, %v", c, seen, err)
		}
	}
}
