package scheduler

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// transcript is the sink that spells the changes of thread 1.
type transcript struct {
	model.Sink
	lines  []string
	rivals []model.Task
}

func (s *transcript) Record(record *model.Record) error {
	c := record.Change
	line := fmt.Sprint([]string{"", "watched", "ran", "sampled", "preempted", "blocked", "woken", "gone", "lost", "missed"}[c.Kind], " ", c.Time)
	if c.Kind == model.Woken {
		line += fmt.Sprintf(" by %s/%d", c.Waker.Comm, c.Waker.Tid)
	}
	for _, delay := range c.Delays {
		line += fmt.Sprintf(" %d:%s%s", int64(delay.Duration), delay.Quota, delay.Rival.Comm)
		s.rivals = append(s.rivals, delay.Rival)
	}
	if record.Sample != nil {
		line += " at " + string(record.Sample.Stack)
	}
	if c.Tid <= 1 {
		s.lines = append(s.lines, line)
	}
	return nil
}

// In these tests a thread's id on the host is 100 more than its own, as inside a PID namespace.
func hostID(tid int32) int32 {
	if tid == 0 {
		return 0
	}
	return tid + 100
}

func by(kind kind, time uint64, cpu, tid int32) observation {
	return observation{kind: kind, time: time, cpu: cpu, pid: tid, tid: tid, hostTid: hostID(tid)}
}

func passes(time uint64, cpu, from, to int32) observation {
	seen := by(handover, time, cpu, from)
	seen.subject = hostID(to)
	copy(seen.comm[:], fmt.Sprint("t", from))
	copy(seen.nextComm[:], fmt.Sprint("t", to))
	return seen
}

func about(seen observation, change func(*observation)) observation {
	seen.subject = hostID(1)
	change(&seen)
	return seen
}

func at(place string) func(*observation) {
	return func(seen *observation) {
		seen.snapshot = &snapshot{sample: model.Sample{Registers: []byte{0}, Stack: []byte(place)}}
	}
}

func TestObservationsAreJoinedIntoChanges(t *testing.T) {
	plain := func(*observation) {}
	blocks := []observation{
		passes(1, 1, 0, 2), by(switchedIn, 1, 1, 2), passes(9, 0, 1, 0), about(by(stopSample, 9, 0, 1), at("lock")),
		by(switchedOut, 10, 0, 1),
	}
	runs := []observation{passes(59, 0, 0, 1), by(switchedIn, 60, 0, 1)}
	for _, c := range []struct {
		name    string
		between []observation
		want    string
	}{
		{"no wake-up", nil, "ran 60"},
		{"the waker's stack first", []observation{about(by(wakerSample, 49, 1, 2), at("unlock")), about(by(waking, 50, 1, 2), plain)},
			"woken 50 by t2/2 at unlock; ran 60 10:[idle]"},
		{"the waker's stack last", []observation{about(by(waking, 50, 1, 2), plain), about(by(wakerSample, 51, 1, 2), at("unlock"))},
			"woken 50 by t2/2 at unlock; ran 60 10:[idle]"},
		{"a stranger's stack is not shown", []observation{
			passes(20, 1, 2, 3), about(by(waking, 50, 1, 3), plain), about(by(wakerSample, 51, 1, 3), at("secret")),
		}, "woken 50 by t3/3; ran 60 10:[idle]"},
		{"an interrupt", []observation{about(by(waking, 50, 1, 2), func(seen *observation) { seen.inInterrupt = true })},
			"woken 50 by [interrupt]/0; ran 60 10:[idle]"},
		{"rivals on the CPUs that it was queued on", []observation{
			about(by(waking, 20, 1, 2), plain), about(by(migration, 20, 1, 2), func(seen *observation) { seen.destination = 1 }),
			passes(30, 1, 2, 3), about(by(migration, 55, 0, 0), plain),
		}, "woken 20 by t2/2; ran 60 10:t2 25:t3 5:[idle]"},
		{"a loss", []observation{about(by(waking, 20, 1, 2), plain), {kind: lost, time: 30, until: 40}}, "lost 30; ran 60"},
	} {
		sink := new(transcript)
		quotas := &quotas{byPid: map[int]lookup{1: {time: 1}, 2: {time: 1}}}
		tracker := newTracker(&eventSet{tracepoints: new(tracepoints)}, nil, quotas, new(snapshots))
		tracker.sink = sink
		for _, part := range [][]observation{blocks, c.between, runs} {
			for _, seen := range part {
				if err := tracker.take(&seen); err != nil {
					t.Fatal(err)
				}
			}
		}
		if got, want := strings.Join(sink.lines, "; "), "blocked 10 at lock; "+c.want; got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, want)
		}
	}
}

func TestARivalHasItsIDBeforeItLeavesTheCPU(t *testing.T) {
	const rival = 1 << 23 // no process has it
	reaped := passes(30, 0, rival, 0)
	reaped.pid, reaped.tid = -1, -1
	for _, c := range []struct {
		name            string
		sameIDs         bool
		before, between []observation
		want            int32
	}{
		{"it has run before", false, []observation{passes(5, 1, rival, 0)}, nil, rival},
		{"it exits", false, []observation{passes(5, 1, rival, 0)}, []observation{reaped}, rival},
		{"it is new", true, nil, nil, hostID(rival)},
		{"it is new, and the host's id is not ours", false, nil, nil, 0},
	} {
		sink := new(transcript)
		tracker := newTracker(&eventSet{tracepoints: new(tracepoints)}, nil, &quotas{byPid: map[int]lookup{1: {time: 1}}}, new(snapshots))
		tracker.sink, tracker.rivals.sameIDs = sink, c.sameIDs
		preempted := []observation{
			passes(9, 0, 1, rival), about(by(switchedOut, 10, 0, 1), func(seen *observation) { seen.preempted = true }),
		}
		runsElsewhere := []observation{
			about(by(migration, 50, 1, 0), func(seen *observation) { seen.destination = 1 }),
			passes(59, 1, 0, 1), by(switchedIn, 60, 1, 1),
		}
		for _, seen := range slices.Concat(c.before, preempted, c.between, runsElsewhere) {
			if err := tracker.take(&seen); err != nil {
				t.Fatal(err)
			}
		}
		if got := sink.rivals[0]; got.Tid != int(c.want) || got.Comm != fmt.Sprint("t", rival) {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestAQuotaIsBlamedOnlyForTheWaitsThatItsReleaseEnds(t *testing.T) {
	q := quota{releases: []release{{after: 100, before: 105, length: 80}, {after: 200, before: 205, length: 160}}}
	for _, c := range []struct {
		from, until uint64
		want        time.Duration
	}{
		{22, 102, 80}, {10, 130, 80}, {50, 102, 52}, {122, 260, 83}, {20, 203, 183},
		{10, 99, 0}, {103, 104, 0}, {106, 190, 0},
	} {
		if got := q.heldBack(new(charges), c.from, c.until); got != c.want {
			t.Errorf("from %d until %d: %d, want %d", c.from, c.until, got, c.want)
		}
	}
}

// In each period of 100 ms a thread waits twice for a rival, and then is throttled until the period ends.
func TestAQuotaGetsItsThrottledTimeHoweverLateItIsRead(t *testing.T) {
	const ms, period, periods = uint64(time.Millisecond), 100, 30
	for _, throttled := range []uint64{4, 50} {
		for _, gap := range []uint64{5, 30, 70, 250, 1000} {
			var q quota
			for read := uint64(0); read < periods*period; read += gap {
				if ends := min((read+gap)/period, periods) - read/period; ends > 0 {
					q.add(release{after: read * ms, before: (read + gap) * ms, length: time.Duration(ends * throttled * ms)})
				}
			}
			var charged charges
			var got time.Duration
			for start := uint64(0); start < periods*period; start += period {
				for _, wait := range [][2]uint64{{5, 20}, {25, 40}, {period - throttled, period}} {
					got += q.heldBack(&charged, (start+wait[0])*ms, (start+wait[1])*ms)
				}
			}
			if want := time.Duration(periods * throttled * ms); got != want {
				t.Errorf("read every %d ms: %v, want %v", gap, got, want)
			}
		}
	}
}

func TestTheOutermostKnownFrameGivesTheReason(t *testing.T) {
	const kallsyms = `0100 T handle_mm_fault
0100 t an_alias
0200 t pipe_read.isra.0
0300 T schedule
0400 T io_schedule
0500 T __pfx_next
0900 t tcp_recvmsg	[module]
0800 t unordered	[module]
`
	reasons := parseReasons(strings.NewReader(kallsyms))
	for want, frames := range map[model.WaitReason][]uint64{
		model.OnPageFault: {0x310, 0x410, 0x110}, model.OnPipe: {0x310, 0x300}, model.OnDisk: {0x310, 0x410, 0x510},
		"": {0x310, 0x910, 0x50},
	} {
		var callchain []byte
		for _, address := range frames {
			callchain = binary.NativeEndian.AppendUint64(callchain, address)
		}
		if got := reasons.of(callchain); got != want {
			t.Errorf("%#x: %q, want %q", frames, got, want)
		}
	}
	if hidden := parseReasons(strings.NewReader("0000 T do_futex\n0000 T next\n")); len(hidden) > 0 {
		t.Errorf("hidden addresses gave %v", hidden)
	}
}

func TestNoReasonIsGivenThatMayBeWrong(t *testing.T) {
	const waits = "100 t pipe_read\n200 T handle_mm_fault\n300 T kernel_clone\n400 t copy_process\n500 T schedule\n"
	const x86 = waits + "600 T unwind_get_return_address_ptr\n"
	for _, c := range []struct {
		name, kallsyms string
		frames         []uint64
		want           model.WaitReason
	}{
		{"guessed frames", x86, []uint64{0x510, 0x110}, ""},
		{"ORC", x86 + "700 T unwind_init\n", []uint64{0x510, 0x110}, model.OnPipe},
		{"frame pointers", x86 + "700 t update_stack_state.isra.0\n", []uint64{0x510, 0x110}, model.OnPipe},
		{"a fault in a read", waits, []uint64{0x510, 0x210, 0x110}, model.OnPageFault},
		{"vfork", waits, []uint64{0x510, 0x310}, model.OnChild},
		{"a lock in fork", waits, []uint64{0x510, 0x410, 0x310}, ""},
	} {
		callchain, _ := binary.Append(nil, binary.NativeEndian, c.frames)
		if got := parseReasons(strings.NewReader(c.kallsyms)).of(callchain); got != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}
