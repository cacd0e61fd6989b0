package session

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/launch"
	"github.com/uprobe/uprobe/internal/place"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/procs"
	"github.com/uprobe/uprobe/internal/ring"
)

// Route is how a run is limited to one process.
type Route string

const (
	// RouteAuto is perf where that spares other processes or is the only way, and otherwise an instance.
	RouteAuto Route = "auto"
	// RouteInstance filters by thread id. Every process that maps the file takes the trap.
	RouteInstance Route = "instance"
	// RoutePerf puts the breakpoints in the traced process alone.
	RoutePerf Route = "perf"
)

// routing is how a run is limited to its processes.
type routing struct {
	// usePerf says that the probes are in the traced process alone.
	usePerf bool
	// bystanders says that other processes are known to hit the probes too.
	bystanders bool
	// fittingKB is the size of each CPU's buffer, once checked against the available memory.
	fittingKB int
}

// chooseRoute also refuses buffers that do not fit, before anything is allocated.
func (s *Session) chooseRoute() (err error) {
	if err := s.choosePerfOrInstance(); err != nil {
		return err
	}
	s.fittingKB, err = ring.Buffers{KB: s.BufferKB, Runs: 1, Perf: s.usePerf}.Fit()
	return err
}

func (s *Session) choosePerfOrInstance() error {
	if s.Pid == 0 && len(s.Command) == 0 {
		return nil
	}
	s.bystanders = s.othersUseFiles()
	if s.Route == RouteInstance {
		return s.withoutPerf(errors.New("--route is instance"))
	}
	if path := s.setIDProgram(); path != "" && s.Route == RouteAuto {
		return s.withoutPerf(fmt.Errorf("the kernel detaches perf from a set-id program such as %s", path))
	}
	if s.usePerf = s.Route == RoutePerf || s.bystanders || !procs.InInitialNamespace(); !s.usePerf {
		return nil
	}
	if err := ring.PerfUsable(); err != nil {
		return s.withoutPerf(err)
	}
	return nil
}

// setIDProgram returns the command or a probed file, if one of them is set-id.
func (s *Session) setIDProgram() string {
	var paths []string
	if len(s.Command) > 0 {
		path, _ := launch.Find(s.Command[0]) // a failure shows when it is started
		paths = append(paths, path)
	}
	for _, file := range s.layout.Files() {
		paths = append(paths, file.Path())
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 {
			return path
		}
	}
	return ""
}

// withoutPerf falls back to an instance, if that can serve.
func (s *Session) withoutPerf(why error) error {
	s.usePerf = false
	switch {
	case s.Route == RoutePerf:
		return why
	case s.Pid != 0 && !procs.InInitialNamespace():
		return fmt.Errorf("-p cannot work inside this PID namespace: tracefs knows only the host's ids, and %w; run uprobe on the host, or start the program with -- COMMAND", why)
	case s.bystanders:
		s.Notify(fmt.Sprintf("Warning: other processes that use the probed file are slowed too, though not recorded (%v).", why))
	}
	return nil
}

// othersUseFiles takes it that they use any library, and any file of a container's image.
func (s *Session) othersUseFiles() bool {
	for _, file := range s.layout.Files() {
		identity := procs.Identify(file.OSFile())
		if !place.IsProgram(file) || identity.OnOverlay() {
			return true
		}
		runners, _ := identity.Runners()
		if slices.ContainsFunc(runners, func(pid int) bool { return pid != s.Pid && pid != os.Getpid() }) {
			return true
		}
	}
	return false
}

func (s *Session) armPerf() (err error) {
	options := ring.PerfOptions{Pid: s.tracedPid(), OnExec: s.command != nil, BufferKB: s.BufferKB}
	for i, text := range s.layout.Table.Formats {
		format, err := events.ParseFormat(strings.NewReader(text))
		if err != nil {
			return err
		}
		if i == len(s.layout.Events) {
			options.Stacks = format
			break
		}
		options.EventIDs, options.Filters = append(options.EventIDs, format.ID), append(options.Filters, s.layout.Events[i].Filter)
	}
	s.narrate(fmt.Sprintf("Open the events with perf_event_open for process %d alone, so that no other process takes the traps.", options.Pid))
	if s.reader, err = ring.OpenPerf(options); err != nil || !s.Pack.Stacks {
		return err
	}
	for i := range s.Probes {
		s.layout.Table.Sites[i].WalkHasCaller = s.Probes[i].StartsPrologue()
	}
	return nil
}

// Settings returns how the instance of such a run is configured.
func (c *Config) Settings() plan.Settings {
	settings := plan.Settings{Kilobytes: c.BufferKB, Stacks: c.Pack.Stacks, WakePercent: ring.WakePercent}
	if settings.Kilobytes == 0 {
		settings.Kilobytes = ring.DefaultBufferKB()
	}
	return settings
}

func (s *Session) armInstance() (err error) {
	if s.command != nil {
		if err := s.learnHostID(); err != nil {
			return err
		}
	}
	settings := s.Settings()
	settings.Kilobytes = s.fittingKB
	if err := s.journal.Apply(s.buffer.Configure(settings)...); err != nil {
		return err
	}
	switch {
	case s.command != nil:
		err = s.journal.Apply(s.buffer.Follow(s.names.commandHostID))
	case s.Pid != 0:
		err = s.followThreads()
	}
	if err != nil {
		return err
	}
	if err := s.journal.Apply(s.buffer.Enable(s.layout)...); err != nil {
		return err
	}
	s.reader, err = ring.OpenTrace(s.buffer.Instance().Path(""))
	return err
}

// learnHostID finds the id by which tracefs knows the command. Inside a PID namespace, its own would match another task.
func (s *Session) learnHostID() error {
	s.names.commandPid, s.names.commandHostID = s.command.Pid(), s.command.Pid()
	if procs.InInitialNamespace() {
		return nil
	}
	in := s.buffer.Instance()
	if err := s.journal.Apply(s.buffer.AllowMarkers()...); err != nil {
		return err
	}
	if err := s.command.Mark(in.Path("trace_marker")); err != nil {
		return err
	}
	trace, err := os.ReadFile(in.Path("trace"))
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(string(trace), "\n") {
		if e := events.ParseLine(line); e.Kind == events.Hit {
			s.names.commandHostID = e.TID
			return nil
		}
	}
	return errors.New("cannot learn the command's id outside this PID namespace; run uprobe on the host")
}

// followThreads repeats until the kernel's list has every thread, as new ones start meanwhile.
func (s *Session) followThreads() error {
	const attempts = 100
	for range attempts {
		threads, err := procs.Threads(s.Pid)
		if err != nil {
			return fmt.Errorf("process %d ended before tracing began", s.Pid)
		}
		listing, err := os.ReadFile(s.buffer.Instance().Path("set_event_pid"))
		if err != nil {
			return err
		}
		followed := map[string]bool{}
		for tid := range strings.FieldsSeq(string(listing)) {
			followed[tid] = true
		}
		missing := slices.DeleteFunc(threads, func(tid int) bool { return followed[strconv.Itoa(tid)] || !s.hasThread(tid) })
		if len(missing) == 0 && len(followed) > 0 {
			return nil
		}
		if err := s.journal.Apply(s.buffer.Follow(missing...)); err != nil {
			return err
		}
	}
	return fmt.Errorf("process %d starts threads faster than they can be listed; try again", s.Pid)
}

func (s *Session) hasThread(tid int) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", s.Pid, tid))
	return err == nil
}
