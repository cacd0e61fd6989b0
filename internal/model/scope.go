package model

// Scope says which processes a run is about. The zero Scope is every process.
type Scope struct {
	// Pid is a running process, with its threads and its descendants, present and future.
	Pid int
	// Command is a program to start, with its arguments. A Scope has a Pid or a Command, never both.
	Command []string
	// User is the name or id of who runs the command. Without one, that is whoever called sudo.
	User string
	// KeepUser runs the command as ourselves instead, even under sudo.
	KeepUser bool
	// NoChildren leaves out the descendants.
	NoChildren bool
	Route      Route
}

// HasCommand reports whether the run starts the process that it traces.
func (s Scope) HasCommand() bool { return len(s.Command) > 0 }

// IsEverything reports whether the run is about every process.
func (s Scope) IsEverything() bool { return s.Pid == 0 && !s.HasCommand() }

// Route is how a run is limited to one process. The empty Route means [RouteAuto].
type Route string

const (
	// RouteAuto is perf where that spares other processes or is the only way, unless the traced
	// processes are likely to escape from it. Otherwise it is an instance.
	RouteAuto Route = "auto"
	// RouteInstance filters by thread id. Every process that maps the file takes the trap.
	RouteInstance Route = "instance"
	// RoutePerf puts the breakpoints in the traced process alone.
	RoutePerf Route = "perf"
	// RoutePerCPU takes the place of an instance in a run with stacks, and keeps its promises. It cannot be asked for.
	RoutePerCPU Route = "per-cpu"
)
