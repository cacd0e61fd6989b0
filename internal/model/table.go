// Package model holds what the stages of a run pass on: the [Table] that describes its probes,
// the [Record] that a source delivers, and the [Hit] that is decoded from that.
package model

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/model/value"
)

const (
	// ProbeField is the u16 field that holds a probe's index in events that several probes share.
	ProbeField = "site"

	// SentinelField is a short string that ends an event with several strings.
	//
	// The kernel reserves no room for a string of 4096 bytes or more, and then
	// fills the room of all later strings with its start, as if that were the whole
	// of it. An empty sentinel gives this away.
	SentinelField = "end"

	// StackEvent is the event in which an instance writes the walk of a hit's stack, just after the hit.
	StackEvent = "user_stack"

	// PageSize is the least that any machine has, so an address keeps its offset in such a page wherever it is loaded.
	PageSize = 4096
	// AddressMask drops the signature that arm64 can keep above a saved return address.
	AddressMask = 1<<48 - 1
)

// Table is all that is needed to read a run's records.
type Table struct {
	BigEndian bool
	// Formats holds the events' format files, and that of [StackEvent] if such records follow the hits.
	Formats []string
	Funcs   []Func
	Probes  []Probe
	// Filtered says that a filter was given, so an exit without an entry is no news.
	Filtered bool
	// FiltersResults says that the filter tests results, even if no probe has one. See [Table.NeedsResult].
	FiltersResults bool
	// Selection chooses among the calls that the probes' filters have passed.
	Selection Selection
	// Cgroup, unless "", keeps a saved run to the hits in the cgroup of this path or below it.
	Cgroup string
	// Calls says that entries are followed to their exits.
	Calls bool
	// Stacks says that hits have stacks.
	Stacks bool
	// Heap says that the probes are on all of an allocator's functions, with the values that heap.go names.
	Heap bool
	// States says which changes of the threads' states come between the hits.
	States Coverage
	// WallOffset added to the records' times gave Unix time as the run began. It is 0 if that is unknown.
	WallOffset time.Duration
	// WithoutBPF says that nothing is captured, as the programs could not be loaded.
	WithoutBPF bool
	// Parsed says that every record comes [Parsed], so that there are no formats.
	Parsed bool
}

// NeedsResult reports whether a filter tests results, so that a call without one does not pass.
// An old recording lacks FiltersResults, so the probes are asked too.
func (t *Table) NeedsResult() bool {
	return t.FiltersResults || slices.ContainsFunc(t.Probes, func(s Probe) bool { return s.Leaves() && s.Filter != nil })
}

// Func is what results are grouped by.
type Func struct {
	Name string
	Path string
	// Approximate says that the hits of its probes are not known to equal calls.
	Approximate bool
}

// Role is what a hit at a probe means.
type Role string

const (
	// RoleHit is a point alone.
	RoleHit Role = "hit"
	// RoleReturn is an exit alone.
	RoleReturn Role = "return"
	// RoleEntry starts a call.
	RoleEntry Role = "entry"
	// RoleExit ends the call that a RoleEntry probe of the same Func started.
	RoleExit Role = "exit"

	// The other roles are never reported. They follow a call through tail jumps, and tell it from the rounds of a loop.

	// RoleStart starts a call of which only the return is wanted.
	RoleStart Role = "start"
	// RoleJump is a tail jump. It passes on whichever calls are open at its stack position.
	RoleJump Role = "jump"
	// RoleRet is a return. It ends whichever calls are open at its stack position, each by its own Result probe.
	RoleRet Role = "ret"
	// RoleBody is the start of a function that calls are followed through. Unless a jump led there,
	// the calls that were open at its stack position have been unwound.
	RoleBody Role = "body"
	// RoleLoop is a jump back to a function's first instruction, whose next hit is then no call.
	RoleLoop Role = "loop"
)

// Probe is one instruction with a role. Its index is the record's [ProbeField]; an event without that field has one probe.
type Probe struct {
	Func int
	// Event is the name in one of the table's formats.
	Event string
	Role  Role
	// Then, unless nil, is a probe that the same record hits next: the exit of a function that is a lone ret, say.
	// Two definitions at one address would fire in no promised order, so that probe has none, and names the same Event.
	Then *int
	// WalkHasCaller says that the kernel's walk has the direct caller here. Only recordings of format 1 set it.
	WalkHasCaller bool
	// Tail marks an exit by a jump to another function, where the result is not yet known.
	Tail bool
	// KernelReturn marks the exit as a kernel return probe.
	KernelReturn bool
	// Fallback marks an IFUNC's implementation that the Func's others pass some calls to.
	// Its hits are ignored in a thread that runs one of those, which has counted the call.
	Fallback bool
	Address  uint64
	Offset   uint64
	// WordSize is 4 in a 32-bit program, where only the low half of a fetched address counts.
	WordSize int

	// File numbers the probed file, and Body is the address at which the function that holds the probe starts.
	File int
	Body uint64
	// Result, unless 0, is the probe that describes the end of the calls that start here, wherever they return.
	// At a [RoleRet] probe it is that of the function itself, if only its own calls can get there unseen.
	Result int
	// NoResult is the probe that reports a call from a [RoleStart] probe whose end cannot be seen.
	NoResult int
	// Borrows marks such a probe. The kernel knows nothing of it: it reads its values from the record of a [RoleRet] probe.
	Borrows bool
	// SharedReads numbers each read of a probe that borrows or of a [RoleRet] probe. Equal numbers are the same read.
	SharedReads []int
	Jump        *Jump
	// HeadsLoop marks an entry that [RoleLoop] probes jump back to, and Head is that entry at each of them.
	HeadsLoop bool
	Head      int

	// Span is nil unless the probe is at the start or the end of one.
	Span *SpanEnd
	// Within marks the entries and exits of the calls that enclose all that the run is to show.
	// Hidden says that those calls are not wanted for their own sake.
	Within, Hidden bool
	// Callee marks the probes of a function whose calls are wanted only inside other calls that are shown.
	Callee bool

	// These name fields of the record, and are "" when not fetched.
	SP        string
	Goroutine string
	StackTop  string
	// Caller holds the return address, or for an inlined copy is the record's ip. At the entry of a function with a kernel
	// return probe it also tells a tail call from a call after a longjmp.
	Caller     string
	Comm       string
	GuardField string
	// ReturnAddress holds the same as Caller, for telling a call from a later one at its stack position.
	ReturnAddress string
	// Frames hold the return addresses along the chain of frame pointers, in some recordings of format 1.
	Frames []string

	// StackShift added to the SP field gives the stack pointer at the function's entry.
	StackShift int64
	Guard      *Guard
	// Capture, unless 0, marks the [Captured] reads that are this probe's.
	Capture int
	// Fields names the field that holds each of the values' reads. It is "" for one that is captured.
	Fields []string
	// Values are the arguments, or at a return or exit the results.
	Values []value.Value
	// After are read at an exit, beside its results.
	After  []value.After
	Filter *value.Filter
	// Memory tells which of the reads faulted.
	Memory *value.Memory
	// Numbered are arg1, arg2 and so on, as far as the reads hold them. They are not shown, but a report can name them.
	Numbered []value.Value
	// ArgsUnknown says that the parameters were asked for, and nothing describes them.
	ArgsUnknown bool
}

// Leaves reports whether the probe is at the end of a function.
func (s *Probe) Leaves() bool { return s.Role == RoleReturn || s.Role == RoleExit }

// Reported reports whether the probe stands for something that the user asked to see. The Func of any other means nothing.
func (s *Probe) Reported() bool {
	return !s.Hidden && (s.Role == RoleHit || s.Role == RoleEntry || s.Leaves())
}

// Shared reports whether the probe serves whichever calls pass through it, and belongs to no traced function.
func (r Role) Shared() bool {
	return r == RoleJump || r == RoleRet || r == RoleBody || r.Resumes() || r.Throws() || r.Schedules()
}

// Guard decides from the guard field whether an instruction that only sometimes leaves its function does so now.
type Guard struct {
	// Bits of the field are gathered, the first lowest, into the index of a bit of Truth.
	Bits  []uint8
	Truth uint64
	// NonZero, if not 0, stands in for Bits: the index is 1 if the field has any of these bits set.
	NonZero uint64
	// With neither, the field is a jump's target, which leaves unless it is in one of these half-open address ranges.
	Inside [][2]uint64
}

// Passes reports whether the instruction does its jump or return, given the guard field.
func (g *Guard) Passes(word, loadBias uint64) bool {
	if len(g.Bits) > 0 || g.NonZero != 0 {
		index := min(word&g.NonZero, 1)
		for i, bit := range g.Bits {
			index |= word >> bit & 1 << i
		}
		return g.Truth>>index&1 != 0
	}
	target := word - loadBias
	for _, span := range g.Inside {
		if span[0] <= target && target < span[1] {
			return false
		}
	}
	return true
}
