package ebpfx

import (
	"fmt"
	"slices"
	"time"

	"github.com/uprobe/uprobe/ebpfx/asm"
)

// schedPrograms writes the scheduler programs.
//
// Without BTF nothing can be read out of a task, so its address serves only as a key, and
// helpers can name only the current task. At a switch that is the one leaving. So a wait is
// measured when its task gets the CPU, held in that CPU's state, and recorded when it leaves.
type schedPrograms struct {
	enqueued, rateLimit, ring, cpus, zeros, active *Map

	cgroups, byProcess bool
	slow               time.Duration
	// The pid namespace to translate ids into; 0 for the initial one.
	namespaceDevice, namespaceInode uint64
}

// slowGap is the least time between two slow waits reported for one cgroup on one CPU.
const slowGap = 100 * time.Millisecond

// The registers that last for a whole program.
const (
	regContext = asm.R6
	regCPU     = asm.R7 // this CPU's state
	regTurn    = asm.R8 // the turn that is ending
	regLocal   = asm.R9 // each part's own
)

// The stack.
const (
	stackZero   = -8
	stackKey    = -16
	stackNow    = -24
	stackBehind = -32 // a pointer to a turn
	stackPair   = stackBehind - pairSize
	stackSlow   = stackPair - slowSize
)

// forget keeps the enqueue times as few as the tasks.
func (s schedPrograms) forget() asm.Program {
	return slices.Concat(
		asm.Program{
			asm.Comment("the task is gone: delete its entry"),
			asm.Load(asm.U64, asm.R1, asm.R1, argument(0)),
			asm.Store(asm.U64, asm.FP, stackKey, asm.R1),
		},
		withKey(s.enqueued, stackKey), asm.Program{asm.Call(asm.MapDeleteElem)},
		finish(0),
	)
}

func (s schedPrograms) wakeup() asm.Program {
	return slices.Concat(s.begin(), s.stamp(0), finish(0))
}

// contextSwitch has the arguments preempt, prev and next.
func (s schedPrograms) contextSwitch() asm.Program {
	const prev, next = 1, 2
	code := slices.Concat(
		s.begin(),
		s.endTurn(),
		// A task that is going to sleep gets a new time when it wakes, so its state is not needed.
		s.stamp(prev),
		asm.Program{
			asm.Comment("record the wait that came before its turn, if we saw one"),
			asm.Load(asm.U64, asm.R1, regCPU, cpuWaiter),
			asm.Load(asm.U64, asm.R2, asm.FP, stackKey),
			asm.If(asm.R1, asm.Ne, asm.R2, "next_task"),
		},
		s.findTotals(),
		s.addWait(),
	)
	if s.slow > 0 {
		code = append(code, s.reportSlow()...)
	}
	return slices.Concat(code, s.measureWait(next), findCulprit(), finish(0))
}

func (s schedPrograms) begin() asm.Program {
	return slices.Concat(
		asm.Program{
			asm.Comment("r6 holds the arguments, r7 this CPU's state"),
			asm.Mov(regContext, asm.R1),
			asm.Call(asm.KtimeGetNs),
			asm.Store(asm.U64, asm.FP, stackNow, asm.R0),
			asm.Store(asm.U32, asm.FP, stackZero, 0),
		},
		lookup(s.cpus, stackZero),
		asm.Program{asm.If(asm.R0, asm.Eq, 0, "done"), asm.Mov(regCPU, asm.R0)},
	)
}

// stamp writes in place when it can, which takes no lock.
func (s schedPrograms) stamp(task int) asm.Program {
	return slices.Concat(
		asm.Program{
			asm.Comment(fmt.Sprintf("the task in argument %d waits from now", task)),
			asm.Load(asm.U64, asm.R1, regContext, argument(task)),
			asm.Store(asm.U64, asm.FP, stackKey, asm.R1),
		},
		lookup(s.enqueued, stackKey),
		asm.Program{asm.If(asm.R0, asm.Eq, 0, "new_task")},
		copyField(asm.U64, asm.R0, 0, asm.FP, stackNow),
		asm.Program{asm.Goto("stamped"), asm.Label("new_task")},
		withKey(s.enqueued, stackKey), address(asm.R3, asm.FP, stackNow),
		asm.Program{asm.Mov(asm.R4, updateAny), asm.Call(asm.MapUpdateElem), asm.If(asm.R0, asm.Eq, 0, "stamped")},
		increment(regCPU, cpuUntracked),
		asm.Program{asm.Label("stamped")},
	)
}

func (s schedPrograms) endTurn() asm.Program {
	code := slices.Concat(
		asm.Program{
			asm.Comment("note the turn that ends now, in r8"),
			asm.Load(asm.U64, regTurn, regCPU, cpuLastTurn),
			asm.ALU(regTurn, asm.Add, 1),
			asm.Store(asm.U64, regCPU, cpuLastTurn, regTurn),
		},
		turnAt(regTurn),
		copyField(asm.U64, regTurn, turnStart, regCPU, cpuLastSwitch),
		copyField(asm.U64, regTurn, turnEnd, asm.FP, stackNow),
		asm.Program{
			asm.Store(asm.U64, regCPU, cpuLastSwitch, asm.R1),
			asm.Store(asm.U64, regTurn, turnCgroup, 0),
			asm.Call(asm.GetCurrentPidTgid),
			asm.Store(asm.U32, regTurn, turnTid, asm.R0),
			asm.ALU(asm.R0, asm.Rsh, 32),
			asm.Store(asm.U32, regTurn, turnPid, asm.R0),
			asm.Comment("the idle task never waits"),
			asm.If(asm.R0, asm.Eq, 0, "next_task"),
		},
	)
	if s.cgroups {
		code = append(code, asm.Call(asm.GetCurrentCgroupID), asm.Store(asm.U64, regTurn, turnCgroup, asm.R0))
	}
	if !s.byProcess && s.slow == 0 {
		return code
	}
	code = slices.Concat(code, address(asm.R1, regTurn, turnComm),
		asm.Program{asm.Mov(asm.R2, commSize), asm.Call(asm.GetCurrentComm)})
	if s.namespaceInode == 0 {
		return slices.Concat(code,
			copyField(asm.U32, regTurn, turnLocalTid, regTurn, turnTid),
			copyField(asm.U32, regTurn, turnLocalPid, regTurn, turnPid))
	}
	return slices.Concat(code,
		asm.Program{asm.Mov64(asm.R1, s.namespaceDevice), asm.Mov64(asm.R2, s.namespaceInode)},
		address(asm.R3, regTurn, turnLocalTid),
		asm.Program{asm.Mov(asm.R4, 8), asm.Call(asm.GetNsCurrentPidTgid)})
}

// findTotals leaves the totals of the waiter and its culprit in R0.
func (s schedPrograms) findTotals() asm.Program {
	code := slices.Concat(
		asm.Program{asm.Comment("the key is who waited, and behind whom"), asm.Load(asm.U64, asm.R2, regCPU, cpuBehind)},
		turnAt(asm.R2),
		asm.Program{asm.Store(asm.U64, asm.FP, stackBehind, asm.R2), asm.Store(asm.U64, asm.FP, stackPair+pairPid, 0)},
		copyField(asm.U64, asm.FP, stackPair+pairCgroup, regTurn, turnCgroup),
		copyField(asm.U64, asm.FP, stackPair+pairBehindCgroup, asm.R2, turnCgroup),
	)
	if s.byProcess {
		code = slices.Concat(code,
			copyField(asm.U32, asm.FP, stackPair+pairPid, regTurn, turnPid),
			copyField(asm.U32, asm.FP, stackPair+pairBehindPid, asm.R2, turnPid))
	}
	withPair := append(asm.Program{asm.Mov(asm.R1, regLocal)}, address(asm.R2, asm.FP, stackPair)...)
	return slices.Concat(code,
		asm.Program{asm.Comment("r9 is the map of totals that is being filled; the reader empties the other")},
		lookup(s.active, stackZero),
		asm.Program{asm.If(asm.R0, asm.Eq, 0, "next_task"), asm.Mov(regLocal, asm.R0)},
		withPair,
		asm.Program{
			asm.Call(asm.MapLookupElem), asm.If(asm.R0, asm.Ne, 0, "add_wait"), asm.Comment("a new pair starts at zero"),
		},
		lookup(s.zeros, stackZero),
		asm.Program{asm.If(asm.R0, asm.Eq, 0, "next_task"), asm.Mov(asm.R3, asm.R0), asm.Mov(asm.R4, updateAbsent)},
		withPair, asm.Program{asm.Call(asm.MapUpdateElem)},
		withPair, asm.Program{asm.Call(asm.MapLookupElem), asm.If(asm.R0, asm.Ne, 0, "add_wait")},
		increment(regCPU, cpuDropped),
		asm.Program{asm.Goto("next_task")},
	)
}

func (s schedPrograms) addWait() asm.Program {
	code := slices.Concat(
		asm.Program{asm.Label("add_wait")},
		copyField(asm.U64, asm.R0, totalsLast, asm.FP, stackNow),
		asm.Program{
			asm.Load(asm.U64, asm.R2, regCPU, cpuWait),
			asm.AtomicAdd(asm.U64, asm.R0, totalsSum, asm.R2),
			asm.Load(asm.U64, asm.R1, asm.R0, totalsMax),
			asm.If(asm.R2, asm.Le, asm.R1, "histogram"),
			asm.Store(asm.U64, asm.R0, totalsMax, asm.R2),
			asm.Label("histogram"),
		},
		bucketOf(),
		asm.Program{
			asm.ALU(asm.R2, asm.Lsh, 2),
			asm.ALU(asm.R2, asm.Add, asm.R0),
			asm.Mov(asm.R1, 1),
			asm.AtomicAdd(asm.U32, asm.R2, totalsBuckets, asm.R1),
		},
	)
	if !s.byProcess {
		return code
	}
	return slices.Concat(code,
		asm.Program{
			asm.Comment("keep the pid, which an exiting task no longer has in a namespace"),
			asm.Load(asm.U32, asm.R1, regTurn, turnLocalPid),
			asm.If(asm.R1, asm.Eq, 0, "name"),
			asm.Store(asm.U32, asm.R0, totalsLocalPid, asm.R1),
			asm.Label("name"),
			asm.Comment("keep the name, preferring the main thread's"),
			asm.Load(asm.U32, asm.R1, regTurn, turnPid),
			asm.Load(asm.U32, asm.R2, regTurn, turnTid),
			asm.If(asm.R1, asm.Ne, asm.R2, "other_thread"),
			asm.Store(asm.U32, asm.R0, totalsByLeader, 1),
			asm.Goto("copy_name"),
			asm.Label("other_thread"),
			asm.Load(asm.U32, asm.R1, asm.R0, totalsByLeader),
			asm.If(asm.R1, asm.Ne, 0, "named"),
			asm.Label("copy_name"),
		},
		copyWords(asm.R0, totalsComm, regTurn, turnComm, commSize),
		asm.Program{asm.Label("named")},
	)
}

// bucketOf turns the wait in R2 into the number of its bucket, using R1 and R3.
func bucketOf() asm.Program {
	code := asm.Program{
		asm.Comment("halve the wait until 4 bits are left, counting the halvings in r3"),
		asm.ALU(asm.R2, asm.Rsh, bucketUnitBits),
		asm.Mov(asm.R3, 0),
	}
	for shift := 16; shift > 0; shift /= 2 {
		label := fmt.Sprintf("halved_%d", shift)
		code = append(code,
			asm.If(asm.R2, asm.Lt, bucketSteps<<shift, label),
			asm.ALU(asm.R2, asm.Rsh, shift),
			asm.ALU(asm.R3, asm.Add, shift),
			asm.Label(label))
	}
	return append(code,
		asm.ALU(asm.R3, asm.Lsh, bucketStepBits),
		asm.ALU(asm.R2, asm.Add, asm.R3),
		asm.If(asm.R2, asm.Lt, bucketCount, "bucket"),
		asm.Mov(asm.R2, bucketCount-1),
		asm.Label("bucket"))
}

func (s schedPrograms) reportSlow() asm.Program {
	const noWakeup = 1 // the reader polls, as waking it would add to the waits
	return slices.Concat(
		asm.Program{
			asm.Comment("report a slow wait, unless this cgroup has just had one on this CPU"),
			asm.Load(asm.U64, asm.R1, regCPU, cpuWait),
			asm.Mov64(asm.R2, uint64(s.slow)),
			asm.If(asm.R1, asm.Lt, asm.R2, "next_task"),
		},
		lookup(s.rateLimit, stackPair+pairCgroup),
		asm.Program{
			asm.If(asm.R0, asm.Eq, 0, "report"),
			asm.Load(asm.U64, asm.R1, asm.FP, stackNow),
			asm.Load(asm.U64, asm.R2, asm.R0, 0),
			asm.ALU(asm.R1, asm.Sub, asm.R2),
			asm.If(asm.R1, asm.Ge, int(slowGap), "report"),
		},
		increment(regCPU, cpuSlowLimited),
		asm.Program{asm.Goto("next_task"), asm.Label("report")},
		withKey(s.rateLimit, stackPair+pairCgroup), address(asm.R3, asm.FP, stackNow),
		asm.Program{
			asm.Mov(asm.R4, updateAny),
			asm.Call(asm.MapUpdateElem),
			asm.Call(asm.GetSmpProcessorID),
			asm.Store(asm.U64, asm.FP, stackSlow+slowCPU, asm.R0),
			asm.Load(asm.U64, asm.R2, asm.FP, stackBehind),
		},
		copyField(asm.U64, asm.FP, stackSlow+slowWait, regCPU, cpuWait),
		copyWords(asm.FP, stackSlow+slowWaiter, regTurn, 0, turnSize),
		copyWords(asm.FP, stackSlow+slowBehind, asm.R2, 0, turnSize),
		withKey(s.ring, stackSlow),
		asm.Program{
			asm.Mov(asm.R3, slowSize),
			asm.Mov(asm.R4, noWakeup),
			asm.Call(asm.RingbufOutput),
			asm.If(asm.R0, asm.Eq, 0, "next_task"),
		},
		increment(regCPU, cpuSlowDropped),
	)
}

// measureWait leaves the time at which the wait began in regLocal.
func (s schedPrograms) measureWait(task int) asm.Program {
	return slices.Concat(
		asm.Program{
			asm.Label("next_task"),
			asm.Comment(fmt.Sprintf("the wait of the task in argument %d is over; r9 is when it began", task)),
			asm.Store(asm.U64, regCPU, cpuWaiter, 0),
		},
		copyField(asm.U64, asm.FP, stackKey, regContext, argument(task)),
		lookup(s.enqueued, stackKey),
		asm.Program{
			asm.If(asm.R0, asm.Eq, 0, "done"),
			asm.Load(asm.U64, regLocal, asm.R0, 0),
			asm.If(regLocal, asm.Eq, 0, "done"),
			asm.Store(asm.U64, asm.R0, 0, 0),
		},
		copyField(asm.U64, regCPU, cpuWaiter, asm.FP, stackKey),
		asm.Program{
			asm.Comment("another CPU's clock can be a little ahead"),
			asm.Load(asm.U64, asm.R1, asm.FP, stackNow),
			asm.If(asm.R1, asm.Ge, regLocal, "measured"),
			asm.Mov(asm.R1, regLocal),
			asm.Label("measured"),
			asm.ALU(asm.R1, asm.Sub, regLocal),
			asm.Store(asm.U64, regCPU, cpuWait, asm.R1),
		},
	)
}

// findCulprit does not simply take the previous task, as a brief one often runs between a hog and its victim.
func findCulprit() asm.Program {
	return slices.Concat(
		asm.Program{
			asm.Comment("blame the recent turn that took most of the wait: r4 counts back, r5 is the most so far"),
			asm.Mov(asm.R4, 0),
			asm.Mov(asm.R5, 0),
		},
		copyField(asm.U64, regCPU, cpuBehind, regCPU, cpuLastTurn),
		asm.Program{
			asm.Label("turn"),
			asm.Load(asm.U64, asm.R3, regCPU, cpuLastTurn),
			asm.ALU(asm.R3, asm.Sub, asm.R4),
			asm.Mov(regTurn, asm.R3),
		},
		turnAt(regTurn),
		asm.Program{
			asm.Load(asm.U64, asm.R1, regTurn, turnEnd),
			asm.If(asm.R1, asm.Le, regLocal, "done"),
			asm.Load(asm.U64, asm.R2, regTurn, turnStart),
			asm.If(asm.R2, asm.Ge, regLocal, "overlap"),
			asm.Mov(asm.R2, regLocal),
			asm.Label("overlap"),
			asm.ALU(asm.R1, asm.Sub, asm.R2),
			asm.If(asm.R1, asm.Le, asm.R5, "earlier"),
			asm.Mov(asm.R5, asm.R1),
			asm.Store(asm.U64, regCPU, cpuBehind, asm.R3),
			asm.Label("earlier"),
			asm.ALU(asm.R4, asm.Add, 1),
			asm.If(asm.R4, asm.Lt, turnsSearched, "turn"),
		},
	)
}

// turnAt replaces the index in reg by a pointer to that turn.
func turnAt(reg asm.Reg) asm.Program {
	return asm.Program{
		asm.ALU(reg, asm.And, turnsKept-1),
		asm.ALU(reg, asm.Mul, turnSize),
		asm.ALU(reg, asm.Add, regCPU),
		asm.ALU(reg, asm.Add, cpuTurns),
	}
}

// copyField copies through R1.
func copyField(size asm.Size, dst asm.Reg, dstOffset int, src asm.Reg, srcOffset int) asm.Program {
	return asm.Program{asm.Load(size, asm.R1, src, srcOffset), asm.Store(size, dst, dstOffset, asm.R1)}
}

func copyWords(dst asm.Reg, dstOffset int, src asm.Reg, srcOffset, length int) (code asm.Program) {
	for at := 0; at < length; at += 8 {
		code = append(code, copyField(asm.U64, dst, dstOffset+at, src, srcOffset+at)...)
	}
	return code
}
