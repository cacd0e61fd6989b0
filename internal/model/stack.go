package model

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// Frame is a place in the code of a traced process.
type Frame struct {
	Address uint64
	// Func is the function's name, or "" if it is unknown or was not asked for.
	Func string
	// Path is that of the program or library, and File and Line the place in its source. Each is empty if unknown.
	Path, File string
	Line       int
	// Inlined says that the compiler put this function's code into that of the next frame.
	Inlined bool
}

// String returns the function's name, or failing that the address.
func (f Frame) String() string {
	if f.Func != "" {
		return f.Func
	}
	return text.Hex(f.Address).String()
}

// Unnamed reports a frame that is known only by its file and an offset, as in "bash+0x4a1c0".
func (f Frame) Unnamed() bool { return strings.Contains(f.Func, "+0x") }

// TrampolineName stands for a caller whose return address a kernel return probe has replaced.
const TrampolineName = "[return probe]"

// StartsPage reports an address that could be the kernel's return trampoline, which starts a page.
func StartsPage(address uint64) bool { return address%PageSize == 0 }

// MayBeTrampoline reports a frame that starts a page and is in no file.
func (f *Frame) MayBeTrampoline() bool {
	return StartsPage(f.Address) && (f.Func == "" || f.Func[0] == '[')
}

// StackStatus says in a few words why a stack may stop short of its thread's first frame. Recordings store the words.
type StackStatus string

const (
	// StackWhole is the status of a stack that reaches its thread's first frame.
	StackWhole StackStatus = ""
	// StackUnchecked is the status of a walk along frame pointers, which nothing has checked.
	StackUnchecked StackStatus = "unchecked walk of frame pointers"
)

// A Stack is the chain of calls that led to a hit. It never changes, so it may be kept and shared.
// Hits with equal stacks nearly always share one, which makes its pointer a good key for a cache.
// A nil Stack has no frames.
type Stack struct {
	frames []Frame
	status StackStatus
}

// NewStack returns a stack that takes over the frames. For one that may come again, use an [Interner].
func NewStack(frames []Frame, status StackStatus) *Stack { return &Stack{frames, status} }

// Frames starts with the function that was hit. It must not be changed.
func (s *Stack) Frames() []Frame {
	if s == nil {
		return nil
	}
	return s.frames
}

// Status says why the stack ends where it does.
func (s *Stack) Status() StackStatus {
	if s == nil {
		return StackWhole
	}
	return s.status
}

// Size returns about how many bytes the stack takes, besides the strings that it shares with others.
func (s *Stack) Size() int {
	const frameBytes = 72
	return frameBytes * len(s.Frames())
}

// maxInternedBytes is where an [Interner] starts afresh, so that a run with ever new stacks stays in bounds.
const maxInternedBytes = 8 << 20

var internSeed = maphash.MakeSeed()

// An Interner makes each distinct stack once. The zero value is ready.
type Interner struct {
	byHash map[uint64]*Stack
	bytes  int
}

// Intern returns the stack of these frames, which it does not keep. It allocates only for a stack that is new.
func (in *Interner) Intern(frames []Frame, status StackStatus) *Stack {
	hash := hashFrames(frames)
	known := in.byHash[hash]
	if known != nil && known.status == status && sameFrames(known.frames, frames) {
		return known
	}
	if in.byHash == nil || in.bytes > maxInternedBytes {
		in.byHash, in.bytes = map[uint64]*Stack{}, 0
	}
	stack := NewStack(slices.Clone(frames), status)
	in.byHash[hash] = stack
	in.bytes += stack.Size()
	return stack
}

// sameFrames is slices.Equal without its copy of each frame, which every hit would pay for.
func sameFrames(a, b []Frame) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		x, y := &a[i], &b[i]
		samePlace := x.Address == y.Address && x.Line == y.Line && x.Inlined == y.Inlined
		if !samePlace || x.Func != y.Func || x.Path != y.Path || x.File != y.File {
			return false
		}
	}
	return true
}

// hashFrames reads only the first name, which depends on the probe. The addresses nearly always decide the others.
func hashFrames(frames []Frame) (hash uint64) {
	const multiplier = 0x9e3779b97f4a7c15 // odd, with its bits well spread
	if len(frames) > 0 {
		hash = maphash.String(internSeed, frames[0].Func)
	}
	for i := range frames {
		hash = (hash + frames[i].Address + uint64(len(frames[i].Func))) * multiplier
	}
	return hash
}
