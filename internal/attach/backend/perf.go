package backend

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/source/ring"
)

// Perf opens the events with perf_event_open for each traced thread, so that no other process takes the traps.
type Perf struct {
	stream Stream
	notify func(diag.Diagnostic)
}

// attachPerf fails with [perfevent.ErrUnavailable] where an instance may still work.
func attachPerf(r Request) (Backend, error) {
	options, err := perfOptions(r)
	if err != nil {
		return nil, err
	}
	// The family is watched before the probes are attached, so that no escape is missed.
	family, err := procs.WatchFamily(r.Processes)
	switch {
	case errors.Is(err, unix.ESRCH):
		return nil, endedEarly(r.Processes)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", perfevent.ErrUnavailable, err)
	}
	const narration = "Open the events with perf_event_open for %s alone, so that no other process takes the traps."
	r.Journal.Narrate(fmt.Sprintf(narration, describe(r.Processes)))
	reader, err := openPerf(options)
	if err != nil {
		return nil, errors.Join(err, family.Close())
	}
	stream := Stream{Reader: reader, Family: family, Confined: true, LocalIDs: true, HasPids: true}
	return &Perf{stream: stream, notify: r.Notify}, nil
}

func openPerf(options ring.PerfOptions) (*ring.Reader, error) {
	reader, err := ring.OpenPerf(options)
	if errors.Is(err, unix.EINVAL) {
		return nil, bareEINVAL{err}
	}
	return reader, err
}

func perfOptions(r Request) (ring.PerfOptions, error) {
	options := ring.PerfOptions{
		Processes: r.Processes, BufferKB: r.AskedKB, Sampling: r.Sampling,
	}
	for i, event := range r.Layout.Events {
		format, err := events.ParseFormat(strings.NewReader(r.Formats[i]))
		if err != nil {
			return options, err
		}
		options.Events = append(options.Events, ring.PerfEvent{
			ID: format.ID, Filter: event.KernelFilter(), Sampled: event.Stacks && r.Sampling.StackBytes > 0,
		})
	}
	return options, nil
}

func describe(processes procs.Scope) string {
	switch {
	case processes.NoChildren:
		return name(processes)
	case len(processes.Pids) > 1:
		return name(processes) + " and their descendants"
	}
	return name(processes) + " and its descendants"
}

// Stream implements [Backend].
func (p *Perf) Stream() Stream { return p.stream }

// Start has nothing to do, as perf records from the moment that it is attached.
func (p *Perf) Start() error { return nil }

// Recover attaches again to a process that the kernel has taken the events off.
func (p *Perf) Recover(news procs.Happening) model.ProcessEventKind {
	if news.Kind == procs.Overflowed {
		return model.Untracked
	}
	escaped, readmitted := p.stream.Family.Readmit(news.Pid)
	if !readmitted {
		return model.Escape
	}
	if err := p.stream.Reader.Reattach(escaped); err != nil && !errors.Is(err, unix.ESRCH) {
		p.notify(diag.Notef("Process %d escaped tracing, and cannot be traced again: %w.", news.Pid, err))
	}
	return model.Escape
}

// DescendantsRemain implements [Backend].
func (p *Perf) DescendantsRemain() bool { return p.stream.Family.Alive() }

// Close implements [Backend].
func (p *Perf) Close() error { return p.stream.close() }
