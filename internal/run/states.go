package run

import (
	"cmp"
	"errors"

	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/source/scheduler"
)

// stateStackKB is the default for how much of a stack is copied at each switch. It need only reach the traced function.
const stateStackKB = 16

// checkStates refuses a plan whose threads' states are wanted, and cannot be had or would mislead.
func (p *Plan) checkStates() error {
	switch spec := &p.spec; {
	case !spec.Needs.States:
		return nil
	case spec.KernelText:
		return errors.New("--dry-run prints a script for tracefs, which cannot follow what threads wait for; " +
			"use it with `uprobe latency` to see the probes")
	case spec.NoSystemWide && !spec.Scope.HasProcesses():
		return errors.New("--no-system-wide needs -p, --tid or a command, as any other scope is followed on every CPU")
	}
	return why.Check(&p.layout.Table)
}

// followStates opens the scheduler's events, if the output needs them.
func (r *Run) followStates() (err error) {
	spec := r.plan.spec
	if !spec.Needs.States {
		return nil
	}
	processes, local := r.session.Processes()
	if !local {
		return errors.New("inside this PID namespace the hits have the host's thread ids, and perf's events do not; " +
			"run uprobe on the host")
	}
	options := scheduler.Options{
		Sampling: stacks.Sampling(cmp.Or(spec.StackKB, stateStackKB) << 10), BufferBytes: spec.BufferKB << 10,
	}
	if spec.Scope.HasProcesses() {
		options.Processes = &processes
	}
	if !spec.NoSystemWide {
		options.Tracepoints = r.options.FS
	}
	r.narrateStates(options)
	if r.scheduler, err = scheduler.Open(options); err != nil {
		return err
	}
	if cause := r.scheduler.Degraded(); cause != nil {
		r.notify(diag.Notef("Wake-ups cannot be traced here (%w).", cause))
	}
	r.session.Table().States = r.scheduler.Coverage()
	return nil
}

func (r *Run) narrateStates(options scheduler.Options) {
	journal := steps.Journal{Narration: r.options.Narration}
	whose := "every thread's"
	if options.Processes != nil {
		whose = "the traced threads'"
	}
	journal.Narrate("Open perf events for " + whose + " switches, with the stack at each and after each millisecond on a CPU.")
	if options.Tracepoints != nil {
		journal.Narrate("Open sched_waking, sched_switch and sched_migrate_task on each CPU, for wakers and rivals.")
	}
}

// needsLocalIDs reports a run that must take its hits from perf, as an instance's would have the host's thread ids.
func (p *Plan) needsLocalIDs() bool { return p.spec.Needs.States && !p.facts.InInitialPIDNamespace() }

// sink returns the pipeline, behind the scheduler if there is one.
func (r *Run) sink() model.Sink {
	if r.scheduler == nil {
		return r.pipeline
	}
	return r.scheduler.Into(r.pipeline)
}

func (r *Run) stopStates() error {
	source := r.scheduler
	if source == nil {
		return nil
	}
	r.scheduler = nil
	return source.Close()
}
