package tracefs

import (
	"os"
	"strconv"
	"strings"
)

// Tracers returns the tracers that the instance can use. The top level may have more than the others.
func (in Instance) Tracers() ([]string, error) {
	content, err := os.ReadFile(in.Path("available_tracers"))
	return strings.Fields(string(content)), err
}

// SetTracer returns the change that chooses a tracer, such as "function", or "nop" for none. It clears the buffer.
func (in Instance) SetTracer(name string) Change { return in.change(opReplace, "current_tracer", name) }

// SetTracerFunctions returns the change that limits the function tracers to the kernel functions that match some globs.
// With none they take every function, which slows the whole machine.
func (in Instance) SetTracerFunctions(globs ...string) Change {
	return in.change(opReplace, "set_ftrace_filter", strings.Join(globs, " "))
}

// SetTracerThreads returns the change that limits the function tracers to some threads, or with none lifts the limit.
// The ids are those of the initial PID namespace.
func (in Instance) SetTracerThreads(tids ...int) Change {
	words := make([]string, len(tids))
	for i, tid := range tids {
		words[i] = strconv.Itoa(tid)
	}
	return in.change(opReplace, "set_ftrace_pid", strings.Join(words, " "))
}

// Clear returns the change that empties the buffer.
func (in Instance) Clear() Change { return in.change(opReplace, "trace", "") }
