package model

import "time"

// Coverage says how much a run has seen of what its threads did between their hits. Recordings store these words.
type Coverage string

const (
	// NoStates is the coverage of a run without any [StateChange].
	NoStates Coverage = ""
	// Switches has the threads' own switches and samples. A wait for a CPU after a wake-up looks like being blocked.
	Switches Coverage = "switches"
	// Wakeups also has who woke each thread, and who had the CPU that it waited for.
	Wakeups Coverage = "wakeups"
)

// LongestSamplePeriod is the most time that a thread spends on a CPU between two samples, unless some are lost.
const LongestSamplePeriod = 7993 * time.Microsecond

// A ChangeKind says what a [StateChange] is. Recordings store these numbers.
type ChangeKind uint8

const (
	// Watched says that a thread's changes are seen from now on. It does not say what the thread is doing.
	Watched ChangeKind = iota + 1
	// Ran says that the thread got a CPU.
	Ran
	// Sampled shows where a thread that has a CPU is.
	Sampled
	// Preempted says that the thread lost its CPU, and still wants one.
	Preempted
	// Blocked says that the thread stopped to wait for something.
	Blocked
	// Woken says that the wait is over, and the thread wants a CPU.
	Woken
	// Gone says that the thread has exited, or can no longer be watched.
	Gone
	// ChangesLost says that changes of any thread may be missing from Time to Until.
	ChangesLost
	// Missed says that a thread or a goroutine has had a change that was not seen, at any time since its last.
	Missed
)

// A StateChange is news of what a thread or a goroutine is doing. Those of one thread come in order.
type StateChange struct {
	Kind ChangeKind
	Time uint64
	// Pid and Tid are ids in our own PID namespace. Goroutine, unless 0, says that the change is that goroutine's.
	// Tid is 0 for one that is on no thread.
	Pid, Tid  int
	Goroutine uint64

	// Stack is where the thread was sampled, preempted or blocked. It is nil outside traced calls, and if it was lost.
	Stack *Stack
	// Reason is why it blocked.
	Reason WaitReason
	// Waker is who woke it, and WakerStack where that was. Either may be unknown.
	Waker      Task
	WakerStack *Stack
	// Delays come with Ran, and divide the wait for a CPU that it ends, from the start. They need not cover it all.
	Delays []Delay
	// Until is the end of a loss.
	Until uint64
}

// A Task is a thread that woke another, or had the CPU. The zero Task is unknown.
type Task struct {
	// Pid and Tid are 0 outside our PID namespace, and for the two below.
	Pid, Tid int
	Comm     string
	// Goroutine, unless 0, is the address of the one that is meant, in place of a Tid.
	Goroutine uint64
}

// These stand for what is no thread.
var (
	Interrupt = Task{Comm: "[interrupt]"}
	IdleCPU   = Task{Comm: "[idle]"}
)

// A Delay is part of a wait for a CPU.
type Delay struct {
	Duration time.Duration
	// Quota is the cgroup that had used up its CPU time. If it is "", Rival had the CPU.
	Quota string
	Rival Task
}

// A WaitReason says in a plain word what a blocked thread waits for, or is "" if that is unknown.
// Recordings and JSON have these words.
type WaitReason string

// The reasons that the kernel gives.
const (
	OnLock      WaitReason = "lock"
	OnCondition WaitReason = "condition"
	OnThread    WaitReason = "thread"
	OnSleep     WaitReason = "sleep"
	OnDisk      WaitReason = "disk"
	OnNetwork   WaitReason = "network"
	OnSocket    WaitReason = "socket"
	OnPipe      WaitReason = "pipe"
	OnPoll      WaitReason = "poll"
	OnPageFault WaitReason = "page fault"
	OnChild     WaitReason = "child"
	OnTerminal  WaitReason = "terminal"
	OnSignal    WaitReason = "signal"
	OnStop      WaitReason = "stopped"
)
