// Package model turns the kernel's records into hits, whether they come from a live run or a file.
package model

import (
	"errors"
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// ProbeField is the u16 field that holds a site's index in events that several sites share.
const ProbeField = "site"

// Table is all that is needed to read a run's records. Recordings store it, so its JSON keys are a file format.
type Table struct {
	BigEndian bool `json:"big_endian,omitempty"`
	// Formats holds the events' format files, and user_stack's when Stacks is set.
	Formats []string `json:"formats"`
	Funcs   []Func   `json:"funcs"`
	Probes  []Probe  `json:"sites"`
	// Filtered says that a filter was given, so an exit without an entry is no news.
	Filtered bool `json:"filtered,omitempty"`
	// FiltersResults says that the filter tests results, even if no site has one. See [Table.NeedsResult].
	FiltersResults bool `json:"filters_results,omitempty"`
	// Calls says that entries are followed to their exits.
	Calls bool `json:"calls,omitempty"`
	// Stacks says that a user_stack record follows each hit.
	Stacks bool `json:"stacks,omitempty"`
}

// NeedsResult reports whether a filter tests results, so that a call without one does not pass.
// Not every recording has FiltersResults, so the sites are asked too.
func (t *Table) NeedsResult() bool {
	return t.FiltersResults || slices.ContainsFunc(t.Probes, func(s Probe) bool { return s.Leaves() && s.Filter != nil })
}

// Func is what results are grouped by.
type Func struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Approximate says that the hits of its sites are not known to equal calls.
	Approximate bool `json:"approximate,omitempty"`
}

// Role is what a hit at a site means.
type Role string

const (
	// RoleHit is a point alone.
	RoleHit Role = "hit"
	// RoleReturn is an exit alone.
	RoleReturn Role = "return"
	// RoleEntry starts a call.
	RoleEntry Role = "entry"
	// RoleExit ends the call that a RoleEntry site of the same Func started.
	RoleExit Role = "exit"

	// The other roles are never reported. They follow a call through tail jumps, and tell it from the rounds of a loop.

	// RoleStart starts a call of which only the return is wanted.
	RoleStart Role = "start"
	// RoleJump is a tail jump. It passes on whichever calls are open at its stack position.
	RoleJump Role = "jump"
	// RoleRet is a return. It ends whichever calls are open at its stack position, each by its own Result site.
	RoleRet Role = "ret"
	// RoleBody is the start of a function that calls are followed through. Unless a jump led there,
	// the calls that were open at its stack position have been unwound.
	RoleBody Role = "body"
	// RoleLoop is a jump back to a function's first instruction, whose next hit is then no call.
	RoleLoop Role = "loop"
)

// Probe is one meaning of one probe. Its index is the record's [ProbeField]; an event without that field holds one probe.
type Probe struct {
	Func int `json:"func"`
	// Event is the name in one of the table's formats.
	Event string `json:"event"`
	Role  Role   `json:"role"`
	// Then, unless nil, is a site that the same record hits next: the exit of a function that is a lone
	// ret, say. Two probes at one address would fire in no promised order. That site has no probe of
	// its own, and names the same Event.
	Then *int `json:"then,omitempty"`
	// WalkHasCaller says that the kernel adds the direct caller to the stack here, as perf does at the start of a prologue.
	WalkHasCaller bool `json:"walk_has_caller,omitempty"`
	// Tail marks an exit by a jump to another function, where the result is not yet known.
	Tail bool `json:"tail,omitempty"`
	// KernelReturn marks the exit as a kernel return probe.
	KernelReturn bool `json:"kernel_return,omitempty"`
	// Fallback marks an IFUNC's implementation that the Func's others pass some calls to.
	// Its hits are ignored in a thread that runs one of those, which has counted the call.
	Fallback bool   `json:"fallback,omitempty"`
	Address  uint64 `json:"address"`
	Offset   uint64 `json:"offset"`
	// WordSize is 4 in a 32-bit program, where only the low half of a fetched address counts.
	WordSize int `json:"word_size,omitempty"`

	// File numbers the probed file, and Body is the address at which the function that holds the probe starts.
	File int    `json:"file,omitempty"`
	Body uint64 `json:"body,omitempty"`
	// Result, unless 0, is the site that describes the end of the calls that start here, wherever they return.
	// At a [RoleRet] site it is that of the function itself, if only its own calls can get there unseen.
	Result int `json:"result,omitempty"`
	// NoResult is the site that reports a call from a [RoleStart] site whose end cannot be seen.
	NoResult int `json:"no_result,omitempty"`
	// Borrows marks such a site. It has no probe, and reads its values from the record of a [RoleRet] site.
	Borrows bool `json:"borrows,omitempty"`
	// SharedReads numbers each read of a site that borrows or of a [RoleRet] site. Equal numbers are the same read.
	SharedReads []int `json:"shared_reads,omitempty"`
	Jump        *Jump `json:"jump,omitempty"`
	// HeadsLoop marks an entry that [RoleLoop] sites jump back to, and Head is that entry at each of them.
	HeadsLoop bool `json:"heads_loop,omitempty"`
	Head      int  `json:"head,omitempty"`

	// These name fields of the record, and are "" when not fetched.
	SP        string `json:"sp,omitempty"`
	Goroutine string `json:"goroutine,omitempty"`
	StackTop  string `json:"stack_top,omitempty"`
	// Caller holds the return address, or for an inlined copy is the record's ip. At the entry of a function with a kernel
	// return probe it also tells a tail call from a call after a longjmp.
	Caller     string `json:"caller,omitempty"`
	Comm       string `json:"comm,omitempty"`
	GuardField string `json:"guard_field,omitempty"`
	// ReturnAddress holds the same as Caller, for telling a call from a later one at its stack position.
	ReturnAddress string `json:"return_address,omitempty"`
	// Frames hold the return addresses along the chain of frame pointers, for when the kernel records no stack.
	Frames []string `json:"frames,omitempty"`

	// StackShift added to the SP field gives the stack pointer at the function's entry.
	StackShift int64  `json:"stack_shift,omitempty"`
	Guard      *Guard `json:"guard,omitempty"`
	// Fields names the field that holds each of the values' reads.
	Fields []string `json:"fields,omitempty"`
	// Values are the arguments, or at a return or exit the results.
	Values []value.Value `json:"values,omitempty"`
	Filter *value.Filter `json:"filter,omitempty"`
	// Memory tells which of the reads faulted.
	Memory *value.Memory `json:"memory,omitempty"`
	// ArgsUnknown says that the parameters were asked for, and nothing describes them.
	ArgsUnknown bool `json:"args_unknown,omitempty"`
}

// Leaves reports whether the site is at the end of a function.
func (s *Probe) Leaves() bool { return s.Role == RoleReturn || s.Role == RoleExit }

// Reported reports whether the site stands for something that the user asked to see. The Func of any other means nothing.
func (s *Probe) Reported() bool { return s.Role == RoleHit || s.Role == RoleEntry || s.Leaves() }

// Shared reports whether the probe serves whichever calls pass through it, and belongs to no traced function.
func (r Role) Shared() bool { return r == RoleJump || r == RoleRet || r == RoleBody }

// Guard decides from the guard field whether an instruction that only sometimes leaves its function does so now.
type Guard struct {
	// Bits of the field are gathered, the first lowest, into the index of a bit of Truth.
	Bits  []uint8 `json:"bits,omitempty"`
	Truth uint64  `json:"truth,omitempty"`
	// NonZero, if not 0, stands in for Bits: the index is 1 if the field has any of these bits set.
	NonZero uint64 `json:"non_zero,omitempty"`
	// With neither, the field is a jump's target, which leaves unless it is in one of these half-open address ranges.
	Inside [][2]uint64 `json:"inside,omitempty"`
}

func (g *Guard) leaves(word, loadBias uint64) bool {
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

// Validate reports the first thing in the table that does not fit the rest.
func (t *Table) Validate() error {
	_, err := newLayout(t)
	return err
}

// Names knows what records do not hold. A raw thread id is a record's common_pid.
type Names interface {
	// Task returns ids in our own PID namespace; pid is 0 if unknown.
	Task(rawTid int) (pid, tid int)
	// Symbol names the code at an address, or returns "".
	Symbol(rawTid int, time, address uint64) string
}

// Sink takes a run's records in time order.
type Sink interface {
	Record(*Record) error
	// Process takes news of a process, in order with the records.
	Process(ProcessEvent) error
	// Idle says that the stream is complete up to now, and is the moment to flush.
	// The first call should come as tracing starts: intervals count from it.
	Idle(now uint64) error
	Close(End) error
}

// End describes a finished run. Its times are 0 when unknown.
type End struct {
	Start uint64 `json:"start"`
	Time  uint64 `json:"time"`
	// Unseen is the number of hits that the kernel counted but neither delivered nor reported lost.
	Unseen uint64 `json:"unseen"`
	// Changed lists the probed files that were replaced, deleted or overwritten.
	Changed []ChangedFile `json:"changed,omitempty"`
}

// ErrEnough is what a [Sink] returns once it has as many events as were asked for. It must still be closed.
var ErrEnough = errors.New("the event limit was reached")
