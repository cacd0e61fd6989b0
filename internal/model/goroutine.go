package model

import (
	"slices"
	"strings"
)

// These roles are of probes in Go's scheduler. They are never reported, and each first reads a goroutine's address.
const (
	// RolePark is where a goroutine stops to wait, still on its own stack.
	RolePark Role = "park"
	// RoleSuspend is where the garbage collector stops one, to scan its stack.
	RoleSuspend Role = "suspend"
	// RoleYield is where one leaves its thread although it could run on.
	RoleYield Role = "yield"
	// RoleWake is where one is about to wake another, still on its own stack.
	// Its second read is the goroutine that stands for the thread's own stack.
	RoleWake Role = "wake"
	// RoleReady is where a goroutine's wait ends.
	RoleReady Role = "ready"
	// RoleRun is where one gets a thread.
	RoleRun Role = "run"
)

// Schedules reports whether the role is one of those.
func (r Role) Schedules() bool {
	return r == RolePark || r == RoleSuspend || r == RoleYield || r == RoleWake || r == RoleReady || r == RoleRun
}

// FollowsGoroutines reports whether the run has such probes.
func (t *Table) FollowsGoroutines() bool {
	for i := range t.Probes {
		if t.Probes[i].Role.Schedules() {
			return true
		}
	}
	return false
}

// goLibrary is how the names begin in the packages that do a Go program's waiting for it.
var goLibrary = []string{"runtime.", "runtime/internal/", "internal/", "sync.", "syscall.", "time.", "net.", "os.", "iter."}

// InGoLibrary reports whether the frame is in Go's runtime, or in a package that is little more than a way into that.
func (f *Frame) InGoLibrary() bool {
	isGo := strings.HasSuffix(f.File, ".go") || strings.HasSuffix(f.File, ".s")
	return isGo && slices.ContainsFunc(goLibrary, func(prefix string) bool { return strings.HasPrefix(f.Func, prefix) })
}

// GoroutineComm is the name of every [Task] that is a goroutine.
const GoroutineComm = "goroutine"

// These stand for the parts of Go's runtime that wake a goroutine, or keep it from a thread.
var (
	GoTimer     = Task{Comm: "[go timer]"}
	GoRuntime   = Task{Comm: "[go runtime]"}
	GoScheduler = Task{Comm: "[go scheduler]"}
)

// The reasons that only Go's runtime gives. It also has [OnCondition], [OnSleep] and [OnNetwork].
const (
	OnChannel   WaitReason = "channel"
	OnSelect    WaitReason = "select"
	OnMutex     WaitReason = "mutex"
	OnWaitGroup WaitReason = "wait group"
	OnFile      WaitReason = "file"
	OnCoroutine WaitReason = "coroutine"
	OnGC        WaitReason = "GC"
)
