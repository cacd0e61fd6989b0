package trace

import (
	"errors"
	"fmt"
	"sync"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/tracefs"
)

// Spec says what to trace. Its strings have the syntax of the operands and flags of `uprobe trace`,
// and the advice in errors names those flags. Only Binary and Sites are required.
type Spec struct {
	// Binary is a path, a command's name or a library's short name, such as "libc".
	Binary string
	// Sites are functions, patterns or source lines, such as "main.handle", "parse_*" or "app.c:42".
	Sites []string
	// Key pairs the ends of the spans among the Sites, such as "enqueue..finish", as for --key.
	Key string
	// Within keeps only what happens inside the calls of a site, as for --within.
	Within string
	// DebugDirs are further places to look for debug files, as for --debug-dir.
	DebugDirs []string

	// Pid limits the trace to a running process and its descendants. Without any limit, every process is traced.
	Pid int
	// Pids are further processes.
	Pids []int
	// Tids limits the trace to running threads instead, as for --tid.
	Tids []int
	// Cgroup limits it to a version 2 cgroup and those below it instead, as for --cgroup.
	Cgroup string
	// Comm keeps only the threads whose names match a glob, as for --comm. It goes with any other limit.
	Comm string
	// Command is a program to start and trace from its first instruction. It needs [EnableHelpers].
	// It shares our standard files, and under sudo it runs as the user who called sudo.
	Command []string
	// NoChildren leaves out the descendants.
	NoChildren bool

	// Returns follows each call to its end, and so gives a [Call] in place of a [Hit].
	Returns bool
	// Args are the values to read, as for --arg. Without any, all parameters are read unless NoArgs is set.
	Args   []string
	NoArgs bool
	// After are values to read when a call returns, as for --after. They imply Returns.
	After []string
	// ResultType is the type of the result, as for --ret, where no debug information gives it. It implies Returns.
	ResultType string
	// Filter keeps only the hits for which it holds, as for --filter.
	Filter string
	// StringSize is the most bytes that are read of each string, as for --string-size, or 0 for the default.
	StringSize int
	// Callers names the calling function in each hit.
	Callers bool

	// BufferKB is the size of each CPU's buffer, as for --buffer, or 0 for one that suits the machine.
	BufferKB int
	// Tracefs is where tracefs is mounted. If it is "", tracefs is found, or else mounted at the usual place.
	Tracefs string
	// Notify, if set, is told what the tool would say on stderr, such as which functions a pattern had to skip.
	// It is called from any goroutine, one call at a time, and must not close the session.
	Notify func(Notice)
}

// Notice is something that a person should know about a trace that goes ahead all the same.
type Notice struct {
	// Warning says that there may be harm, or that results may be wrong.
	Warning bool
	// Text is for people. Its wording may change.
	Text string
}

func (s Spec) check() error {
	hasCommand := len(s.Command) > 0
	switch {
	case s.Binary == "" || len(s.Sites) == 0:
		return errors.New("a Spec needs a Binary and at least one of its Sites")
	case s.Pid < 0 || s.BufferKB < 0 || s.StringSize < 0:
		return errors.New("a Spec's Pid, BufferKB and StringSize cannot be negative")
	case s.Pid != 0 && hasCommand:
		return errors.New("a Spec takes a Pid or a Command, not both")
	case s.NoChildren && s.Pid == 0 && len(s.Pids) == 0 && !hasCommand:
		return errors.New("a Spec's NoChildren needs a Pid or a Command")
	case hasCommand && !self.CanStartHelpers():
		return fmt.Errorf("cannot start %s: %w", s.Command[0], ErrNeedsHelpers)
	}
	return s.scope().Check()
}

func (s Spec) scope() model.Scope {
	scope := model.Scope{Pids: s.Pids, Tids: s.Tids, Cgroup: s.Cgroup, Comm: s.Comm, Command: s.Command, NoChildren: s.NoChildren}
	if s.Pid != 0 {
		scope.Pids = append([]int{s.Pid}, s.Pids...)
	}
	return scope
}

func (s Spec) needs() model.Needs {
	return model.Needs{Callers: s.Callers, Comms: true, Pids: true, Calls: true, LoneExits: true}
}

func (s Spec) forDriver() run.Spec {
	spec := run.Spec{
		Operands:  append([]string{s.Binary}, s.Sites...),
		DebugDirs: s.DebugDirs,
		Key:       s.Key,
		Within:    s.Within,
		Scope:     s.scope(),
		Values: compile.Request{
			Args: s.Args, After: s.After, Auto: len(s.Args) == 0 && !s.NoArgs,
			Results: true, Ret: s.ResultType, Filter: s.Filter, StringSize: s.StringSize,
		},
		Method:   place.Auto,
		Needs:    s.needs(),
		BufferKB: s.BufferKB,
	}
	if s.Returns {
		spec.Follow = run.FollowFunctions
	}
	return spec
}

// notifier returns Notify in the form that the driver takes, safe for its several goroutines.
func (s Spec) notifier() func(diag.Diagnostic) {
	var oneAtATime sync.Mutex
	return func(d diag.Diagnostic) {
		if s.Notify == nil {
			return
		}
		if d.Level == diag.Note {
			d.Hint = "" // a mere note's advice is on working the tool, such as which key stops it
		}
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		s.Notify(Notice{Warning: d.Level == diag.Warning, Text: d.String()})
	}
}

func (s Spec) openTracefs(notify func(diag.Diagnostic)) (*tracefs.FS, error) {
	if s.Tracefs != "" {
		return tracefs.Open(s.Tracefs)
	}
	tfs, mounted, err := steps.FindOrMount(nil)
	if mounted {
		notify(diag.Notef("Mounted tracefs at %s.", tfs.Dir()))
	}
	return tfs, err
}
