package model

// Sampling says what the kernel is to copy of a thread at each hit that shows a stack. The zero value is nothing.
type Sampling struct {
	// Registers is perf's mask of those to copy, and StackPointer the index of that register among them.
	Registers    uint64
	StackPointer int
	// StackBytes is the most that is copied of the stack.
	StackBytes int
	// Cgroups has every record come with its Cgroup, stack or no stack, if the kernel can do that.
	Cgroups bool
	// Insist keeps up large copies even while hits come fast and none has needed one.
	Insist bool
}

// A Sample is the state of a thread at a hit. It is full of the program's secrets, and is never stored.
type Sample struct {
	// Registers has eight bytes for each bit of [Sampling.Registers].
	Registers []byte
	Is32Bit   bool
	// Stack is a copy of the memory from the stack pointer upwards, and End says why it is no longer.
	Stack []byte
	End   CopyEnd
	// Needed is set by whoever unwinds the sample, to how many bytes of the stack that took or would have taken.
	// The source copies less while little is needed.
	Needed int
}

// CopyEnd says why the copy of a stack ends where it does.
type CopyEnd uint8

const (
	// AtLimit means that [Sampling.StackBytes] were copied.
	AtLimit CopyEnd = iota
	// AtMissingPage means that the next page is not in memory: it is beyond the stack, swapped out or never touched.
	AtMissingPage
	// AtShortCopy means that the hit's large copy was not made or found no room.
	AtShortCopy
)

// The statuses of stacks that come from no fault of the program's unwind tables.
const (
	// StackNotSampled is that of a stack which has only what a probe can fetch: the function and its caller.
	StackNotSampled StackStatus = "stack not sampled"
	// StackPageMissing and StackTooFast are those of a stack that goes on beyond [AtMissingPage] and [AtShortCopy].
	StackPageMissing StackStatus = "stack page not in memory"
	StackTooFast     StackStatus = "hits too fast to copy the stack"
	// StackCopyTooSmall is that of a stack which is deeper than the longest copy.
	StackCopyTooSmall StackStatus = "stack copy too small"
)

// IsShortCopy reports whether a stack would have gone on, had more of it been copied.
func (s StackStatus) IsShortCopy() bool { return s == StackTooFast || s == StackCopyTooSmall }

// ShowsStack returns a test for the probes whose hits need a stack, if the run has stacks.
// A call has that of its entry, so its exits need none.
func (t *Table) ShowsStack() func(*Probe) bool {
	// Where only the end of a call is reported, any return or jump may turn out to be that end.
	endsAlone := false
	for i := range t.Probes {
		endsAlone = endsAlone || t.Probes[i].Role == RoleStart
	}
	return func(p *Probe) bool {
		switch p.Role {
		case RoleHit:
			return t.Stacks && !t.Heap // nobody asks who freed a block
		case RoleEntry, RoleReturn:
			return t.Stacks && !p.Hidden
		case RoleRet, RoleJump:
			return t.Stacks && endsAlone
		case RolePark, RoleWake:
			return true
		}
		return false
	}
}
