// Package unwind turns the registers of a thread and a copy of the top of its stack into the chain of its callers.
//
// It gives no false frame. A stack either reaches the thread's first frame, or stops with a [Status] that says why.
// The rule for an instruction comes from the first of these that covers it:
//
//  1. Go's pclntab, .eh_frame or .debug_frame;
//  2. the instructions themselves, followed from the start of the function, which a symbol or a call gives;
//  3. the frame pointer. What that yields is kept only if the chain then reaches the thread's first frame.
//
// Whatever the source, a return address in a file is believed only if a call instruction comes before it.
package unwind

import "github.com/uprobe/uprobe/elfsym"

// MaxFrames bounds the frames of one stack.
const MaxFrames = 4096

// Sample is the state of one thread at one moment.
type Sample struct {
	// Registers comes from [Machine.Registers].
	Registers Registers
	// Stack is a copy of the memory from the stack pointer upwards. Pass only the part that the kernel filled.
	Stack []byte
	// Returned means that a kernel return probe took the sample. The probed function is gone by then, and the first
	// frame is that of its caller, at the return address.
	Returned bool
	// Process is the process as it was at that moment.
	Process Process
}

// Process is what must be known of the sampled process.
type Process interface {
	// Locate says what executable memory is at an address. It is called once or twice for each frame, and for each
	// word of a frame that has only a frame pointer, so it should be quick.
	Locate(address uint64) Location
	// PendingReturn gives the return address that a kernel return probe replaced with its trampoline. entrySP is the
	// stack pointer that the sampled thread had at the first instruction of the probed function.
	PendingReturn(entrySP uint64) (address uint64, ok bool)
}

// Location says what is mapped at an address.
type Location struct {
	Kind Kind
	// KeepsFramePointer vouches that anonymous code sets the frame pointer before any call, as V8's does. Without
	// that, a stack is cut where a frame holds a stale return address, which is nearly everywhere in optimised code.
	KeepsFramePointer bool
	// File is the mapped file, or nil if it cannot be had. For the vDSO, see [OpenVDSO]. Rules are cached by this
	// pointer, so give the same one each time. It need only stay open until Unwind returns.
	File *elfsym.File
	// Offset is that of the address in the file.
	Offset elfsym.Offset
}

// Kind is a kind of memory.
type Kind uint8

// The kinds of memory.
const (
	NotCode    Kind = iota // nothing executable is known to be there
	InFile                 // code from a file, or the vDSO
	Anonymous              // executable memory without a file, such as a JIT compiler's
	Trampoline             // the kernel's [uprobes] page
)

// Frame is one function that is running or waits for a call to return.
type Frame struct {
	// Address is where the function goes on, in the process.
	Address uint64
	Location
	// AfterCall means that Address is a return address, which may already belong to the next line or function.
	AfterCall bool
}

// Site returns the offset in the file to take the frame's name and line from: one inside its call, if it made one.
func (f Frame) Site() elfsym.Offset {
	if f.AfterCall {
		return f.Offset - 1
	}
	return f.Offset
}

// Stack is the result of unwinding.
type Stack struct {
	// Frames has the sampled function first, and is never empty.
	Frames []Frame
	Status Status
	// Needed is how many bytes of the stack had to be copied for this result. With [CopyTooSmall] it is more than
	// were, and only a lower bound on what the whole stack needs.
	Needed int
}

// Status says why a stack ends where it does.
type Status uint8

// The reasons for a stack to end.
const (
	Whole         Status = iota // it reaches the first frame of its thread or goroutine
	CopyTooSmall                // it goes on beyond the copy
	NoTable                     // nothing says where the last frame's caller is
	DamagedTable                // the table that should say so is malformed
	NoFile                      // the last frame's file cannot be read
	Unmapped                    // the next address is in no known code
	BadReturn                   // the next address follows no call, or the stack pointer does not rise
	ReturnProbe                 // a kernel return probe has replaced the next address
	OtherStack                  // the callers are on another stack: of a signal, a coroutine or Go's scheduler
	RegisterLost                // the rule needs a register that was not sampled or not saved
	TooManyFrames               // it has more than MaxFrames
)

var statusNames = [...]string{
	Whole:         "whole",
	CopyTooSmall:  "stack copy too small",
	NoTable:       "no unwind table",
	DamagedTable:  "damaged unwind table",
	NoFile:        "file not readable",
	Unmapped:      "unmapped code",
	BadReturn:     "bad return address",
	ReturnProbe:   "kernel return probe pending",
	OtherStack:    "continues on another stack",
	RegisterLost:  "register not available",
	TooManyFrames: "too many frames",
}

// String returns the reason in a few words.
func (s Status) String() string { return statusNames[s] }

// Unwinder unwinds samples of any number of processes. It keeps the rule for each address that it has met, within a
// bound of about 15 MB plus the files' indexes, and allocates nothing for addresses that it knows.
// It is not safe for concurrent use. The zero value is ready.
type Unwinder struct {
	rules  ruleCache
	thread thread
	frames []Frame
}

// Unwind returns the callers in a sample. The frames are valid until the next call.
func (u *Unwinder) Unwind(sample *Sample) Stack {
	t := &u.thread
	t.start(sample, &u.rules)
	status := u.climb(sample)
	return Stack{Frames: u.frames, Status: status, Needed: int(t.needed)}
}

func (u *Unwinder) climb(sample *Sample) Status {
	t := &u.thread
	// The call has returned after a return probe, so the rule is that of the next instruction there too.
	var at place
	t.arrive(&at, t.pc, false)
	at.AfterCall = sample.Returned
	u.frames = u.frames[:0]
	// proven counts the frames that rest on no frame pointer, once one has been used.
	proven := 0
	for {
		u.frames = append(u.frames, at.Frame)
		if at.rule.method == stop && at.rule.status == Whole {
			return Whole
		}
		status := TooManyFrames
		if len(u.frames) < MaxFrames {
			status = t.step(&at)
		}
		if t.guessed && proven == 0 {
			proven = len(u.frames)
		}
		switch {
		case status == Whole:
			continue
		case proven == 0:
			return status
		}
		u.frames = u.frames[:proven]
		if status == CopyTooSmall {
			return status
		}
		return NoTable
	}
}
