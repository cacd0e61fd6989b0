package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/tracefs"
)

// scriptBufferKB suits a small device. The default of a run is fitted to this machine's processors and memory.
const scriptBufferKB = 1024

// scriptName sets a script apart from runs. It holds no lock, so it would be taken for a dead one and cleaned up.
func scriptName(runName string) string {
	return "uprobe_script_" + strings.TrimPrefix(runName, owner.Prefix)
}

// Script returns the plan of a [Spec.KernelText] run as a shell script for a tracefs, and how that differs from a run.
// The script writes to the file output, or to stdout if that is "". Nothing is touched until it runs.
func (p *Plan) Script(tfs *tracefs.FS, output string) (script string, caveats diag.List, err error) {
	spec := p.spec
	shares, err := tfs.SharesEvents()
	unshared := err == nil && !shares // without root, a recent kernel is assumed
	events, tally, err := p.scriptEvents(unshared)
	if err != nil {
		return "", nil, err
	}
	caveats = p.scriptCaveats(events, tally)
	if len(spec.Scope.Pids) > 0 && !p.facts.InInitialPIDNamespace() {
		const blind = "a script cannot follow %s from inside this PID namespace, as tracefs knows only the host's ids"
		return "", caveats, diag.Hintf(fmt.Errorf(blind, spec.Scope), "prepare it on the host")
	}
	var cgroup cgroups.Group
	if spec.Scope.Cgroup != "" {
		if cgroup, err = p.facts.Cgroup(spec.Scope.Cgroup); err != nil {
			return "", caveats, err
		}
	}
	script, err = shell.Run{
		Instance: instance.Private{FS: tfs, Name: p.layout.Group},
		Settings: instance.Settings{
			Kilobytes: cmp.Or(spec.BufferKB, scriptBufferKB), WakePercent: ring.WakePercent, Stacks: spec.Needs.Stacks,
			OnlyListed: len(spec.Scope.Tids) > 0,
		},
		Events: events.Events, Tally: tally, Unshared: unshared,
		Scope: spec.Scope, CgroupDir: cgroup.Dir, Duration: spec.Duration, Output: output, Caveats: caveats.Lines(),
	}.Script()
	return script, caveats, err
}

// scriptEvents returns the script's events, and the spec's tally if awk would get it right.
func (p *Plan) scriptEvents(unshared bool) (*lasting.Scripted, shell.Tally, error) {
	opts := lasting.ScriptOptions{Group: p.layout.Group, Callers: p.spec.Needs.Callers, Unshared: unshared}
	if !p.spec.filtersWholeCalls() && !p.spec.Regrouped {
		opts.Tally = p.spec.Tally
	}
	events, err := lasting.ScriptEvents(p.layout.Probes, opts)
	if err == nil && events.Loose && opts.Tally != "" {
		opts.Tally = ""
		events, err = lasting.ScriptEvents(p.layout.Probes, opts)
	}
	if err != nil {
		return nil, "", err
	}
	events.Layout.KeepThreadsNamed(p.spec.Scope.CommGlob())
	return events, opts.Tally, nil
}

// filtersWholeCalls reports whether calls are chosen by more than the values at their start.
func (s Spec) filtersWholeCalls() bool {
	return s.TestsDurations() || s.Values.FiltersResults() || slices.ContainsFunc(value.FactNames, s.Values.Mentions)
}

func (p *Plan) scriptCaveats(events *lasting.Scripted, tally shell.Tally) diag.List {
	caveats := slices.Clone(events.Notes)
	if tally != p.spec.Tally {
		caveats.Add(diag.Notef("The script prints each event, as awk cannot work out this %s.", p.spec.Tally).
			WithHint("Save its output, and give that to `uprobe report --view " + string(p.spec.Tally) + "` with the same flags, such as --by."))
	}
	caveats.Add(diag.Notef("Do not overwrite a probed file while the script runs. " +
		"The script notices that only afterwards, and the probes can corrupt a program that starts meanwhile."))
	if p.layout.Table.Filtered && tally == "" {
		caveats.Add(diag.Notef("The script applies only what the kernel can test of --filter, to each event alone, " +
			"so it may print more."))
	}
	if p.spec.TestsDurations() {
		caveats.Add(diag.Notef("The script prints calls of any duration, as the kernel does not pair entries with returns."))
	}
	if p.spec.Limit > 0 || p.spec.Duration > 0 && p.spec.Scope.HasCommand() {
		caveats.Add(diag.Notef("The script ignores -n, and with a command also -d."))
	}
	if p.spec.Needs.Stacks {
		caveats.Add(diag.Notef("The script's stacks are the kernel's walk along frame pointers: at most 8 frames, " +
			"which may be missing or false. Only a run unwinds them."))
	}
	if p.spec.Callees > 0 {
		caveats.Add(diag.Notef("The script prints the hits of the callees wherever they are called from."))
	}
	if p.spec.Scope.Cgroup != "" {
		caveats.Add(diag.Notef("The script follows the threads that the cgroup has at its start, and all that they start. " +
			"It misses processes that are moved in later, and keeps those that are moved out."))
	}
	if p.spec.Scope.NoChildren && len(p.spec.Scope.Tids) == 0 {
		caveats.Add(diag.Notef("The script also prints the hits of new children, " +
			"as tracefs cannot follow new threads without them."))
	}
	return caveats
}
