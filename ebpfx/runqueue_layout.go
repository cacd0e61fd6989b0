package ebpfx

import "time"

// These are the offsets of the structures that the scheduler programs and their reader share.

const commSize = 16

// A turn is one task's stay on a CPU. The idle task's has no cgroup and no pid.
const (
	turnStart    = 0
	turnEnd      = 8
	turnCgroup   = 16
	turnPid      = 24 // u32, as are the next three
	turnTid      = 28
	turnLocalTid = 32 // the ids in our own namespace, or 0, in the order of struct bpf_pidns_info
	turnLocalPid = 36
	turnComm     = 40
	turnSize     = turnComm + commSize
)

// Each CPU remembers turnsKept turns, and looks back through turnsSearched of them. The
// difference keeps the chosen turn from being overwritten before the wait is recorded.
const (
	turnsKept     = 16
	turnsSearched = 8
)

// The state of one CPU.
const (
	cpuLastSwitch = 8 * iota
	cpuLastTurn   // index into cpuTurns
	cpuWaiter     // the running task, if its wait is yet to be recorded
	cpuWait
	cpuBehind // index into cpuTurns
	cpuUntracked
	cpuDropped
	cpuSlowLimited
	cpuSlowDropped
	cpuTurns
	cpuSize = cpuTurns + turnsKept*turnSize
)

// The key of the totals: who waited, and behind whom. The pids are 0 unless grouping by process.
const (
	pairCgroup       = 0
	pairBehindCgroup = 8
	pairPid          = 16 // u32
	pairBehindPid    = 20 // u32
	pairSize         = 24
)

// The totals of one pair. They are collected often, so 32 bits are enough for a bucket.
const (
	totalsSum      = 0
	totalsMax      = 8
	totalsLast     = 16
	totalsLocalPid = 24 // u32
	totalsByLeader = 28 // u32: 1 if the name is the main thread's
	totalsComm     = 32
	totalsBuckets  = totalsComm + commSize
	totalsSize     = totalsBuckets + 4*bucketCount
)

// A record in the ring buffer.
const (
	slowWait   = 0
	slowCPU    = 8
	slowWaiter = 16 // a turn
	slowBehind = slowWaiter + turnSize
	slowSize   = slowBehind + turnSize
)

// The histogram counts in units of 1<<bucketUnitBits ns, and splits each power of two into
// bucketSteps equal parts. The last bucket takes everything from 64.4 s up.
const (
	bucketUnitBits = 7
	bucketStepBits = 3
	bucketSteps    = 1 << bucketStepBits
	bucketCount    = 27 * bucketSteps
)

// bucketStart returns the shortest wait that a bucket holds.
func bucketStart(bucket int) time.Duration {
	doublings := max(bucket/bucketSteps-1, 0)
	return time.Duration(bucket-doublings*bucketSteps) << doublings << bucketUnitBits
}
