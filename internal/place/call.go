package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/code"
	"github.com/uprobe/uprobe/internal/compile"
	"github.com/uprobe/uprobe/internal/stream"
)

// Method is a way to see a function return.
type Method string

const (
	// Auto chooses the kernel's return probe where that is safe.
	Auto Method = "auto"
	// Kernel is an r: probe. It is cheap, but kills a program that unwinds or switches stacks through the function.
	Kernel Method = "kernel"
	// Exits probes each instruction that leaves the function.
	Exits Method = "exits"
)

// call places the exits of a function and, unless the site is a return alone, its entry.
func (w siteWork) call() ([]Probe, error) {
	danger := w.returns.danger(w.site, w.program)
	switch {
	case w.Method == Kernel && w.site.File.IsGo(w.site.Address):
		return nil, errors.New("a kernel return probe crashes Go programs, whose runtime walks and moves stacks; use SITE%return, which probes the exits")
	case w.Method == Kernel:
		if danger != "" {
			w.note("Warning: a kernel return probe can kill this program: %s.", danger)
		}
		return w.kernelCall("as asked")
	case w.Method == Exits:
		return w.exitsCall("as asked")
	case danger != "":
		probes, err := w.exitsCall("a kernel return probe is unsafe: " + danger)
		if err != nil && !isMistake(err) {
			err = fmt.Errorf("%w, and a kernel return probe is unsafe because %s; trace the entry alone, or accept the risk with --return-method kernel", err, danger)
		}
		return probes, err
	}
	if doubt := w.returns.doubt(w.site, w.program); doubt != "" {
		if probes, err := w.exitsCall(doubt); err == nil {
			return probes, nil
		}
	}
	// The caller is put back from the call's entry, which these runs may not see. A tail call's exit would lose its result.
	if w.Stack && (w.site.Return || w.Values.Filter != "") {
		probes, err := w.exitsCall("a kernel return probe would hide its caller in stacks")
		if err == nil && !slices.ContainsFunc(probes, func(p Probe) bool { return p.Tail }) {
			return probes, nil
		}
	}
	probes, err := w.kernelCall("nothing can unwind through the function")
	if err != nil {
		if probes, exitsErr := w.exitsCall("no place suits a kernel return probe"); exitsErr == nil {
			return probes, nil
		}
	}
	return probes, err
}

func (w siteWork) exitRole() stream.Role {
	if w.site.Return {
		return stream.RoleReturn
	}
	return stream.RoleExit
}

func (w siteWork) kernelCall(why string) ([]Probe, error) {
	entry, err := w.arrival(stream.RoleEntry, true)
	if err != nil {
		return nil, err
	}
	exit := Probe{Role: w.exitRole(), Point: entry.Point, KernelReturn: true, Method: "kernel return probe; " + why}
	exit.StackShift = -w.arch.ReturnPop
	if exit.Values, err = w.results(); err != nil {
		return nil, err
	}
	// Results on the stack are described as they lie at the return instruction.
	if err := w.rebase(&exit, int64(entry.Address-w.site.Address)); err != nil {
		return nil, err
	}
	if w.site.Return {
		return []Probe{exit}, nil
	}
	return []Probe{entry, exit}, nil
}

func (w siteWork) exitsCall(why string) ([]Probe, error) {
	exits, err := w.program.Exits(w.site.Func)
	if err != nil {
		return nil, err
	}
	if len(exits) == 0 && w.site.Return {
		return nil, errors.New("it never returns")
	}
	var probes []Probe
	if !w.site.Return {
		entry, err := w.arrival(stream.RoleEntry, false)
		if err == nil && slices.ContainsFunc(exits, func(e code.Exit) bool { return w.site.Address <= e.Address && e.Address < entry.Address }) {
			err = errors.New("it can leave before the first place that is safe to probe")
		}
		if err != nil {
			return nil, err
		}
		probes = append(probes, entry)
	}
	switch {
	case len(exits) > 0:
	case w.site.Optional:
		w.note("Functions that never return are probed at their entry alone.")
	default:
		w.note("%s never returns, so only its entry is probed.", w.site.Name)
	}
	for _, exit := range exits {
		probe, err := w.exit(exit)
		if err != nil {
			return nil, err
		}
		probe.Method = "the function's own exits; " + why
		probes = append(probes, probe)
	}
	return probes, nil
}

func (w siteWork) exit(exit code.Exit) (probe Probe, err error) {
	probe = Probe{
		Role: w.exitRole(), Point: exit.Point, Tail: exit.Tail, Guard: exit.Guard,
		Goroutine: !w.site.Return && w.program.HasGoroutine(w.site.Func), Values: &compile.Compiled{},
	}
	if !exit.Tail { // a tail call has no result yet
		if probe.Values, err = w.results(); err != nil {
			return probe, err
		}
	}
	if w.Caller && w.site.Return && w.arch.ReturnAddress.Base != "" {
		caller := w.arch.ReturnAddress
		probe.Caller = &caller
	}
	return probe, w.rebase(&probe, int64(exit.Address-w.site.Address))
}
