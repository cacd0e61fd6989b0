package why

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unique"

	"github.com/uprobe/uprobe/internal/model"
)

// A shape is the part of a stack that explains something. Stacks that differ only elsewhere are one cause.
type shape struct {
	stack *model.Stack
	// text is the same for equal shapes, even of different processes.
	text unique.Handle[string]
	// futexReason is what a futex is used for here, if not for a lock.
	futexReason model.WaitReason
}

// lockReason returns the reason for a wait that the kernel takes for a lock, or none if that is in doubt.
func (s shape) lockReason() model.WaitReason {
	// pthread_join jumps to a function that a stripped libc does not name, and so do some kinds of lock.
	frames := s.stack.Frames()
	if s.futexReason == "" && len(frames) > 1 && frames[0].Unnamed() && InStandardLibrary(frames[0]) {
		return ""
	}
	return cmp.Or(s.futexReason, model.OnLock)
}

type shapeKey struct {
	stack    *model.Stack
	function string
	sampled  bool
}

// shapes works each out once.
type shapes struct {
	cache model.StackCache[shapeKey, shape]
}

// of cuts a stack off beyond the traced function, if that is in it. sampled says that the thread was running.
func (s *shapes) of(stack *model.Stack, function string, sampled bool) shape {
	if len(stack.Frames()) == 0 {
		return shape{}
	}
	key := shapeKey{stack, function, sampled}
	known, found := s.cache.Get(key)
	if !found {
		known = newShape(key)
		s.cache.Put(key, known, stack.Size()+2*known.stack.Size())
	}
	return known
}

func newShape(key shapeKey) shape {
	frames, status := key.stack.Frames(), key.stack.Status()
	for i, frame := range slices.Backward(frames) {
		if key.function != "" && frame.Func == key.function {
			frames, status = frames[:i+1], model.StackWhole
			break
		}
	}
	if last := len(frames) - 1; last > 0 && frames[last].Func == "runtime.goexit" { // it ends every goroutine's stack
		frames = frames[:last]
	}
	result := shape{futexReason: futexReason(frames)}
	if work, ok := asGoRuntimeWork(frames); ok && status != model.StackWhole {
		frames, status = work, model.StackWhole
	} else {
		frames = slices.Clone(withoutInternals(frames))
	}
	// The samples of one function are one cause, whichever of its lines they fell on.
	if key.sampled || InStandardLibrary(frames[0]) {
		frames[0].Line = 0
	}
	var text strings.Builder
	for _, frame := range frames {
		fmt.Fprintf(&text, "%s\x00%s\x00%s\x00%d\x00", frame, frame.Path, frame.File, frame.Line)
	}
	result.stack, result.text = model.NewStack(frames, status), unique.Make(text.String()+string(status))
	return result
}

// withoutInternals starts a stack at the function by which the program entered the C, C++ or Go library.
func withoutInternals(frames []model.Frame) []model.Frame {
	outside := slices.IndexFunc(frames, func(frame model.Frame) bool { return !InStandardLibrary(frame) })
	return frames[max(outside-1, 0):]
}

var standardLibraries = []string{
	"libc.so", "libc-2.", "libpthread", "ld-musl-", "libc.musl-", "libstdc++", "libc++", "[vdso]",
}

// InStandardLibrary reports whether a frame is in the C, C++ or Go library, rather than in code that explains a wait.
func InStandardLibrary(frame model.Frame) bool {
	if frame.InGoLibrary() || strings.Contains(frame.File, "/c++/") { // that is a template from its headers
		return true
	}
	file := path.Base(frame.Path)
	return slices.ContainsFunc(standardLibraries, func(name string) bool { return strings.HasPrefix(file, name) })
}

// futexReason tells apart the waits that look the same to the kernel.
func futexReason(frames []model.Frame) model.WaitReason {
	for _, frame := range frames {
		name := strings.TrimLeft(frame.Func, "_")
		switch {
		case strings.HasPrefix(name, "runtime.gc"): // it keeps its thread while it stops the world
			return model.OnGC
		case strings.HasPrefix(name, "pthread_cond_"):
			return model.OnCondition
		case strings.HasPrefix(name, "pthread_") && strings.Contains(name, "join"),
			strings.HasPrefix(name, "std::thread::join"), name == "thrd_join":
			return model.OnThread
		}
	}
	return ""
}
