package scheduler

import (
	"fmt"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model"
)

const (
	// keptTurns is how many switches back a CPU remembers at least who had it.
	keptTurns = 2048
	// maxAssignments bounds the moves between CPUs that are kept of one wait.
	maxAssignments = 16
	// maxDelays bounds the parts of one wait. The rest of it has no rival.
	maxDelays = 256
)

// A cpu is what is known of one.
type cpu struct {
	// turns are the threads that have had it, the latest last. They are known from knownFrom on.
	turns     []turn
	knownFrom uint64
	// left is the thread that it was last taken from, and stop the sample of one that is about to leave.
	left occupant
	stop observation
}

type turn struct {
	start uint64
	occupant
}

// An occupant's own ids are known once it has been switched out.
type occupant struct {
	pid, tid, hostTid int32
	comm              comm
}

func (o *occupant) task() model.Task {
	if o.hostTid == 0 {
		return model.IdleCPU
	}
	return model.Task{Pid: int(max(o.pid, 0)), Tid: int(max(o.tid, 0)), Comm: unix.ByteSliceToString(o.comm[:])}
}

// An assignment puts a thread in the run queue of a CPU.
type assignment struct {
	time uint64
	cpu  int32
}

func (th *thread) assign(time uint64, cpu int32) {
	if len(th.queues) == maxAssignments {
		th.queues = slices.Delete(th.queues, 0, 1)
	}
	th.queues = append(th.queues, assignment{time, cpu})
}

func (t *tracker) cpu(number int32) *cpu {
	if t.cpus[number] == nil {
		t.cpus[number] = new(cpu)
	}
	return t.cpus[number]
}

func (c *cpu) handOver(seen *observation) {
	c.left = occupant{pid: seen.pid, tid: seen.tid, hostTid: seen.hostTid, comm: seen.comm}
	switch len(c.turns) {
	case 0:
		c.turns = append(c.turns, turn{start: c.knownFrom})
	case 2 * keptTurns:
		c.turns = slices.Delete(c.turns, 0, keptTurns)
	}
	c.turns[len(c.turns)-1].occupant = c.left
	c.turns = append(c.turns, turn{seen.time, occupant{hostTid: seen.subject, comm: seen.nextComm}})
}

func (c *cpu) forget(until uint64) { c.turns, c.knownFrom, c.left = c.turns[:0], until, occupant{} }

// running returns the thread that an observation on this CPU was made in.
func (c *cpu) running(seen *observation) model.Task {
	if len(c.turns) == 0 { // it has had the CPU all along
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", seen.tid)) // without it, the ids still tell
		first := turn{start: c.knownFrom, occupant: occupant{hostTid: seen.hostTid}}
		copy(first.comm[:], strings.TrimSuffix(string(name), "\n"))
		c.turns = append(c.turns, first)
	}
	current := &c.turns[len(c.turns)-1].occupant
	if current.hostTid != seen.hostTid {
		*current = occupant{hostTid: seen.hostTid}
	}
	current.pid, current.tid = seen.pid, seen.tid
	return current.task()
}

// divideWait says who kept a runnable thread from running until now. The result is valid until the next call.
func (t *tracker) divideWait(th *thread, quotas []*quota, now uint64) []model.Delay {
	t.delays = t.delays[:0]
	from := th.since
	// A thread that is throttled is so from the start of its wait, whoever has the CPU meanwhile.
	if throttled := t.quotas.throttling(quotas, &th.charged, from, now); throttled.Duration > 0 {
		t.delays = append(t.delays, throttled)
		from += uint64(throttled.Duration)
	}
	if !t.seesWakeups {
		return t.delays
	}
	for i, queue := range th.queues {
		until := now
		if i+1 < len(th.queues) {
			until = th.queues[i+1].time
		}
		from = t.addDelay(from, queue.time, model.Task{})
		from = t.addTurns(th, t.cpu(queue.cpu).turns, from, until)
	}
	return t.delays
}

// addTurns adds a delay for each turn between two times, and returns the later of those.
func (t *tracker) addTurns(th *thread, turns []turn, from, until uint64) uint64 {
	next := sort.Search(len(turns), func(i int) bool { return turns[i].start > from })
	for ; from < until; next++ {
		end, rival := until, model.Task{}
		if next < len(turns) {
			end = min(end, turns[next].start)
		}
		holder := next - 1
		// The thread's own turn begins a moment before it is seen to run. That moment goes to the one that it follows.
		if holder >= 0 && turns[holder].hostTid == th.hostTid {
			holder--
		}
		if holder >= 0 {
			rival = t.rivals.task(turns[holder].occupant)
		}
		from = t.addDelay(from, end, rival)
	}
	return from
}

// addDelay adds the time from one moment to another, if there is any, and returns the later of them.
func (t *tracker) addDelay(from, until uint64, rival model.Task) uint64 {
	if until <= from {
		return from
	}
	last, length := len(t.delays)-1, time.Duration(until-from)
	switch {
	case len(t.delays) == maxDelays:
	case last >= 0 && t.delays[last].Rival == rival && t.delays[last].Quota == "":
		t.delays[last].Duration += length
	default:
		t.delays = append(t.delays, model.Delay{Duration: length, Rival: rival})
	}
	return until
}
