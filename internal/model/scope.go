package model

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Scope says which processes a run is about. The zero Scope is every process.
// It has at most one of Pids, Tids, Cgroup and Command, as it is typed. Comm narrows any of them.
type Scope struct {
	// Pids are running processes, with their threads and their descendants, present and future.
	Pids []int
	// Tids are running threads, without those that they start. In a prepared run, Pids are their processes.
	Tids []int
	// Cgroup is the path of a version 2 cgroup. It stands for whatever runs in it or below it at the time of a hit.
	Cgroup string
	// Comm is a glob for the name that a thread has at the time of a hit.
	Comm string
	// Command is a program to start, with its arguments.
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

// HasProcesses reports whether the run is about particular processes or threads, and so ends with them.
func (s Scope) HasProcesses() bool { return len(s.Pids) > 0 || len(s.Tids) > 0 || s.HasCommand() }

// IsEverything reports whether the run is about every process.
func (s Scope) IsEverything() bool { return !s.HasProcesses() && s.Cgroup == "" && s.Comm == "" }

// Check refuses parts that do not go together. It calls them by their flags.
func (s Scope) Check() error {
	var chosen []string
	for _, part := range []struct {
		name  string
		given bool
	}{{"-p", len(s.Pids) > 0}, {"--tid", len(s.Tids) > 0}, {"--cgroup", s.Cgroup != ""}, {"a command", s.HasCommand()}} {
		if part.given {
			chosen = append(chosen, part.name)
		}
	}
	switch {
	case len(chosen) > 1:
		return errors.New("give " + chosen[0] + " or " + chosen[1] + ", not both")
	case slices.ContainsFunc(slices.Concat(s.Pids, s.Tids), func(id int) bool { return id <= 0 }):
		return errors.New(chosen[0] + " needs a positive id")
	case s.User != "" && !s.HasCommand():
		return errors.New("--user needs a command after --")
	case s.Route != "" && s.Route != RouteAuto && !s.HasProcesses():
		return errors.New("--route needs -p, --tid or a command")
	case s.NoChildren && len(s.Pids) == 0 && !s.HasCommand():
		return errors.New("--no-children needs -p or a command")
	}
	return checkComm(s.Comm)
}

// String names the scope in a sentence, as in "processes 12, 34".
func (s Scope) String() string {
	where := "every process"
	switch {
	case s.HasCommand():
		where = s.Command[0]
	case len(s.Tids) > 0:
		where = NameIDs("thread", "threads", s.Tids)
	case len(s.Pids) > 0:
		where = NameIDs("process", "processes", s.Pids)
	case s.Cgroup != "":
		where = "cgroup " + s.Cgroup
	case s.Comm != "":
		return "threads named " + s.Comm
	}
	if s.Comm != "" {
		return "threads named " + s.Comm + " of " + where
	}
	return where
}

// NameIDs lists the first few ids after the word for one of them, or for several.
func NameIDs(one, several string, ids []int) string {
	const listed = 8
	if len(ids) == 1 {
		return one + " " + strconv.Itoa(ids[0])
	}
	var words []string
	for _, id := range ids[:min(len(ids), listed)] {
		words = append(words, strconv.Itoa(id))
	}
	list := several + " " + strings.Join(words, ", ")
	if len(ids) > listed {
		list += " and " + strconv.Itoa(len(ids)-listed) + " more"
	}
	return list
}

// Route is how a run is limited to its processes. The empty Route means [RouteAuto].
type Route string

const (
	// RouteAuto is perf where that spares other processes or is the only way, unless the traced
	// processes are likely to escape from it. Otherwise it is an instance.
	RouteAuto Route = "auto"
	// RouteInstance filters by thread id. Every process that maps the file takes the trap.
	RouteInstance Route = "instance"
	// RoutePerf puts the breakpoints in the traced process alone.
	RoutePerf Route = "perf"
	// RoutePerCPU takes the place of an instance in a run with stacks or a cgroup, and keeps its promises.
	// It cannot be asked for.
	RoutePerCPU Route = "per-cpu"
)
