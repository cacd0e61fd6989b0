package session

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// Route is how a run is limited to one process.
type Route string

const (
	// RouteAuto is perf where that spares other processes or is the only way, unless the traced
	// processes are likely to escape from it. Otherwise it is an instance.
	RouteAuto Route = "auto"
	// RouteInstance filters by thread id. Every process that maps the file takes the trap.
	RouteInstance Route = "instance"
	// RoutePerf puts the breakpoints in the traced process alone.
	RoutePerf Route = "perf"
)

// sharing is how far the probed files are used outside the run's scope.
type sharing uint8

const (
	unshared sharing = iota
	// shareable files have no other user in sight, but are libraries or part of a container's image.
	shareable
	shared
)

// routing is how a run is limited to its processes.
type routing struct {
	// usePerf says that the probes are in the traced process alone.
	usePerf bool
	// sharing says whether other processes would hit the probes too.
	sharing sharing
	// family is nil if nothing needs it, or perf is not to be had.
	family *procs.Family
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
	s.sharing = s.judgeSharing()
	if s.Route == RouteInstance {
		return s.withoutPerf(errors.New("--route is instance"))
	}
	// Inside a PID namespace most other processes are out of sight, and children that are left out are others too.
	anyToSpare := s.sharing == shared || s.NoChildren || !procs.InInitialNamespace()
	if s.Route == RouteAuto && s.sharing == unshared && !anyToSpare {
		return nil
	}
	if err := ring.PerfUsable(); err != nil {
		return s.withoutPerf(err)
	}
	if s.Route == RouteAuto && !s.needsPerf() {
		if err := whyNotPerf(s.forecastEscapes(), anyToSpare); err != nil {
			return s.withoutPerf(err)
		}
	}
	s.usePerf = true
	return nil
}

// needsPerf reports a run that an instance cannot serve, as it would have to tell processes apart by the host's ids.
func (s *Session) needsPerf() bool {
	return (s.Pid != 0 || s.NoChildren) && !procs.InInitialNamespace()
}

// whyNotPerf weighs exact counts against sparing bystanders. It returns nil if perf is the better route.
func whyNotPerf(f forecast, anyToSpare bool) error {
	switch {
	case f.escape != "":
		return fmt.Errorf("perf would lose a process at an exec, as %s", f.escape)
	case f.startsPrograms && !anyToSpare:
		return errors.New("perf could lose a program that the traced one starts")
	}
	return nil
}

// withoutPerf falls back to an instance, if that can serve.
func (s *Session) withoutPerf(why error) error {
	if err := s.closeFamily(); err != nil { // it may hold the very descriptors that ran out
		return err
	}
	s.usePerf, s.family = false, nil
	switch {
	case s.Route == RoutePerf:
		return why
	case s.needsPerf() && s.Pid != 0:
		return fmt.Errorf("-p cannot work inside this PID namespace: tracefs knows only the host's ids, and %w; run uprobe on the host, or start the program with -- COMMAND", why)
	case s.needsPerf():
		return fmt.Errorf("--no-children cannot work inside this PID namespace: tracefs knows only the host's ids, and %w; run uprobe on the host", why)
	case s.sharing == shared:
		s.Notify(fmt.Sprintf("Warning: other processes that use the probed file are slowed too, though not recorded (%v).", why))
	case s.sharing == shareable:
		s.Notify(fmt.Sprintf("Any other process that comes to use the probed file will be slowed, though not recorded (%v).", why))
	}
	return nil
}

func (s *Session) judgeSharing() sharing {
	others := otherProcesses()
	if s.Pid != 0 {
		traced := s.scope().Processes()
		others = slices.DeleteFunc(others, func(pid int) bool { return slices.Contains(traced, pid) })
	}
	result := unshared
	for _, file := range s.layout.Files() {
		identity, isProgram := procs.Identify(file.OSFile()), place.IsProgram(file)
		uses := func(pid int) bool {
			if isProgram {
				return identity.IsProgramOf(pid)
			}
			runs, _ := identity.RunBy(pid) // one that cannot be examined is not known to
			return runs
		}
		if slices.ContainsFunc(others, uses) {
			return shared
		}
		if !isProgram || identity.OnOverlay() {
			result = shareable
		}
	}
	return result
}

func (s *Session) armPerf() (err error) {
	if err := s.watchFamilyForPerf(); err != nil {
		return err
	}
	options := ring.PerfOptions{Pid: s.tracedPid(), NoChildren: s.NoChildren, OnExec: s.command != nil, BufferKB: s.BufferKB}
	for i, text := range s.layout.Table.Formats {
		format, err := events.ParseFormat(strings.NewReader(text))
		if err != nil {
			return err
		}
		if i == len(s.layout.Events) {
			options.Stacks = format
			break
		}
		options.EventIDs, options.Filters = append(options.EventIDs, format.ID), append(options.Filters, s.layout.Events[i].KernelFilter())
	}
	s.narrate(fmt.Sprintf("Open the events with perf_event_open for %s alone, so that no other process takes the traps.", s.describeScope()))
	if s.reader, err = ring.OpenPerf(options); err != nil || !s.Pack.Stacks {
		return err
	}
	for i := range s.Probes {
		s.layout.Table.Probes[i].WalkHasCaller = s.Probes[i].StartsPrologue()
	}
	return nil
}

// Settings returns how the instance of such a run is configured.
func (c *Config) Settings() instance.Settings {
	settings := instance.Settings{Kilobytes: c.BufferKB, Stacks: c.Pack.Stacks, WakePercent: ring.WakePercent}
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
	s.watchFamilyForInstance()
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

// followThreads repeats until the kernel's list has every thread of the scope. The kernel adds
// those that listed ones start, but can drop one that starts while the list is being written.
func (s *Session) followThreads() error {
	const attempts = 100
	for range attempts {
		threads := s.scope().Threads()
		if len(threads) == 0 {
			return s.endedEarly()
		}
		followed, err := s.followedThreads()
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(threads, func(tid int) bool { return followed[tid] || !procs.Running(tid) })
		switch {
		case len(missing) == 0 && len(followed) == 0: // an empty list would mean every process
			return s.endedEarly()
		case len(missing) == 0:
			return nil
		}
		if err := s.journal.Apply(s.buffer.Follow(missing...)); err != nil {
			return err
		}
	}
	return fmt.Errorf("process %d starts threads or children faster than they can be listed; try again", s.Pid)
}

func (s *Session) followedThreads() (map[int]bool, error) {
	listing, err := os.ReadFile(s.buffer.Instance().Path("set_event_pid"))
	followed := map[int]bool{}
	for field := range strings.FieldsSeq(string(listing)) {
		if tid, err := strconv.Atoi(field); err == nil {
			followed[tid] = true
		}
	}
	return followed, err
}

func (s *Session) endedEarly() error {
	return fmt.Errorf("process %d ended before tracing began", s.tracedPid())
}

func (s *Session) describeScope() string {
	if s.NoChildren {
		return fmt.Sprintf("process %d", s.tracedPid())
	}
	return fmt.Sprintf("process %d and its descendants", s.tracedPid())
}
