package backend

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
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// Instance enables the events in the run's own trace buffer, which keeps the hits of the traced threads.
// Every process that maps a probed file takes the traps.
type Instance struct {
	request Request
	stream  Stream
}

// attachInstance configures the instance, limits it to the traced threads and enables the probes.
func attachInstance(r Request) (Backend, error) {
	in := &Instance{request: r}
	in.stream.LocalIDs = procs.InInitialNamespace()
	// An instance follows new threads only by following children too.
	in.stream.HasChildren = r.Processes.NoChildren && len(r.Processes.Tids) == 0
	if err := in.attach(); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Instance) attach() (err error) {
	r := in.request
	if r.Command != nil {
		if in.stream.CommandRawTid, err = in.commandHostID(); err != nil {
			return err
		}
	}
	settings := instance.Settings{Kilobytes: r.FittingKB, WakePercent: ring.WakePercent, OnlyListed: len(r.Processes.Tids) > 0}
	if err := r.Journal.Apply(r.Instance.Configure(settings)...); err != nil {
		return err
	}
	switch {
	case r.Command != nil:
		err = r.Journal.Apply(r.Instance.Follow(in.stream.CommandRawTid))
	case !r.Processes.IsEverything():
		err = in.followThreads()
	}
	if err != nil {
		return err
	}
	if err := r.Journal.Apply(r.Instance.Enable(r.Layout)...); err != nil {
		return err
	}
	in.watchFamily()
	in.stream.Reader, err = ring.OpenTrace(in.path(""))
	return err
}

func (in *Instance) path(file string) string { return in.request.Instance.Instance().Path(file) }

// commandHostID finds the id by which tracefs knows the command. Inside a PID namespace, its own would match another task.
func (in *Instance) commandHostID() (int, error) {
	r := in.request
	if in.stream.LocalIDs {
		return r.Command.Pid(), nil
	}
	if err := r.Journal.Apply(r.Instance.AllowMarkers()...); err != nil {
		return 0, err
	}
	if err := r.Command.Mark(in.path("trace_marker")); err != nil {
		return 0, err
	}
	trace, err := os.ReadFile(in.path("trace"))
	if err != nil {
		return 0, err
	}
	for line := range strings.SplitSeq(string(trace), "\n") {
		if marker := events.ParseLine(line); marker.Kind == events.Hit {
			return marker.TID, nil
		}
	}
	return 0, diag.Hintf(errors.New("cannot learn the command's id outside this PID namespace"), "run uprobe on the host")
}

// followThreads repeats until the kernel's list has every thread of the scope. The kernel adds
// those that listed ones start, but can drop one that starts while the list is being written.
func (in *Instance) followThreads() error {
	const attempts = 100
	r := in.request
	for range attempts {
		threads := r.Processes.Threads()
		if len(threads) == 0 {
			return endedEarly(r.Processes)
		}
		followed, err := in.followedThreads()
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(threads, func(tid int) bool { return followed[tid] || !procs.Running(tid) })
		switch {
		case len(missing) == 0 && len(followed) == 0: // an empty list would mean every process
			return endedEarly(r.Processes)
		case len(missing) == 0:
			return nil
		}
		if err := r.Journal.Apply(r.Instance.Follow(missing...)); err != nil {
			return err
		}
	}
	tooFast := fmt.Errorf("threads or children start in %s faster than they can be listed", name(r.Processes))
	return diag.Hintf(tooFast, "try again")
}

func (in *Instance) followedThreads() (map[int]bool, error) {
	listing, err := os.ReadFile(in.path("set_event_pid"))
	followed := map[int]bool{}
	for field := range strings.FieldsSeq(string(listing)) {
		if tid, err := strconv.Atoi(field); err == nil {
			followed[tid] = true
		}
	}
	return followed, err
}

// watchFamily serves to end calls at an exec, and to find descendants where the instance's list has the host's ids.
func (in *Instance) watchFamily() {
	processes := in.request.Processes
	needed := in.request.Layout.Table.Calls
	if !in.stream.LocalIDs {
		needed = !processes.IsEverything()
	}
	if !needed {
		return
	}
	processes.NoChildren = false // some kernels cannot leave them out, and their execs end none of our calls
	family, err := procs.WatchFamily(processes)
	if err != nil {
		in.request.Journal.Narrate(fmt.Sprintf("Go without news of execs, as perf gives none (%v).", err))
		return
	}
	in.stream.Family = family
}

// Stream implements [Backend].
func (in *Instance) Stream() Stream { return in.stream }

// Start implements [Backend].
func (in *Instance) Start() error { return in.request.Journal.Apply(in.request.Instance.Start()) }

// Recover only goes on watching a process that escaped, as an instance has not lost it.
func (in *Instance) Recover(news procs.Happening) model.ProcessEventKind {
	if news.Kind == procs.Escaped {
		in.stream.Family.Readmit(news.Pid)
	}
	return ""
}

// DescendantsRemain asks the kernel, which alone knows whose descendant an orphan is.
func (in *Instance) DescendantsRemain() bool {
	if !in.stream.LocalIDs {
		return in.stream.Family != nil && in.stream.Family.Alive()
	}
	// The instance lists a thread until it is reaped. One may fork and exit as we look, so look until none is new.
	exited := map[int]bool{}
	for {
		followed, err := in.followedThreads()
		if err != nil {
			return false
		}
		known := len(exited)
		for tid := range followed {
			if !exited[tid] && procs.Running(tid) {
				return true
			}
			exited[tid] = true
		}
		if len(exited) == known {
			return false
		}
	}
}

// Close implements [Backend].
func (in *Instance) Close() error { return in.stream.close() }
