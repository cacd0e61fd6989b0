package place

import (
	"errors"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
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
	danger := w.placer.returnRule.danger(w.site, w.program)
	switch {
	case w.opts.Method == Kernel && w.site.File.IsGo(w.site.Address):
		return nil, diag.Failf("a kernel return probe crashes Go programs, whose runtime walks and moves stacks").
			Hintf("use SITE%%return, which probes the exits")
	case w.loopsToStart():
		return w.exitsCall("its first instruction heads a loop, and a kernel return probe would fire once for each round")
	case w.opts.Method == Kernel:
		return w.forcedKernelCall(danger)
	case w.opts.Method == Exits:
		return w.exitsCall("as asked")
	case w.readsGlobalsAtExit():
		return w.exitsCall("a global is read as it returns")
	case danger != "":
		probes, err := w.exitsCall("a kernel return probe is unsafe: " + danger)
		if errors.As(err, new(exitsError)) {
			err = diag.Failf("%w, and a kernel return probe is unsafe because %s", err, danger).
				Hintf("trace the entry alone, or accept the risk with --return-method kernel")
		}
		return probes, err
	}
	if doubt := w.placer.returnRule.doubt(w.site, w.program); doubt != "" {
		if probes, err := w.exitsCall(doubt); err == nil {
			return probes, nil
		}
	}
	// A hidden caller is put back from the call's entry, which a run may not see. But a tail jump may lose the result.
	if w.opts.Stack {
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

// forcedKernelCall obeys --return-method kernel, whatever the danger. A pattern's matches were not chosen
// one by one, so those that such a probe is certain to break, like _start and setjmp, still get exits.
func (w siteWork) forcedKernelCall(danger string) ([]Probe, error) {
	switch {
	case danger == "":
	case !w.site.Optional:
		w.placer.tell(diag.Warningf("a kernel return probe can kill this program: %s.", danger))
	default:
		if misfit := w.program.ForbidsReturnProbe(w.site.Func); misfit != "" {
			return w.exitsCall("a kernel return probe would break it: " + misfit)
		}
		w.placer.tell(diag.Warningf("kernel return probes can kill this program; " +
			"without --return-method, --explain says why for each function."))
	}
	return w.kernelCall("as asked")
}

// exitsError says that a function's own exits cannot serve, which is the one failure that a kernel return probe avoids.
type exitsError struct{ error }

func (e exitsError) Unwrap() error { return e.error }

func (w siteWork) exitRole() model.Role {
	if w.site.Return {
		return model.RoleReturn
	}
	return model.RoleExit
}

// kernelCall sees the return by a kernel return probe. The reason goes in explanations.
func (w siteWork) kernelCall(why string) ([]Probe, error) {
	entries, err := w.callEntry(model.RoleEntry, true)
	if err != nil {
		return nil, err
	}
	entry := entries[0]
	exit := Probe{Role: w.exitRole(), Point: entry.Point, KernelReturn: true, Method: "kernel return probe; " + why}
	exit.StackShift = -w.arch.ReturnPop
	exit.Values, err = w.results()
	if err != nil {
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

// exitsCall sees the return by a probe on each instruction that leaves the function.
func (w siteWork) exitsCall(why string) ([]Probe, error) {
	exits, err := w.program.Exits(w.site.Func)
	if err != nil {
		return nil, exitsError{err}
	}
	if w.opts.Decoded { // the decoder knows the rounds of a loop to be one call
		exits = slices.DeleteFunc(exits, func(e flow.Exit) bool { return e.Loop })
	}
	if len(exits) == 0 && w.site.Return {
		return nil, errors.New("it never returns")
	}
	var probes []Probe
	if !w.site.Return {
		probes, err = w.callEntry(model.RoleEntry, false)
		if err != nil {
			return nil, err
		}
		beforeEntry := func(e flow.Exit) bool { return w.site.Address <= e.Address && e.Address < probes[0].Address }
		if slices.ContainsFunc(exits, beforeEntry) {
			return nil, exitsError{errors.New("it can leave before the first place that is safe to probe")}
		}
	}
	switch {
	case len(exits) > 0:
	case w.site.Optional:
		w.placer.note("Functions that never return are probed at their entry alone.")
	default:
		w.placer.note("%s never returns, so only its entry is probed.", w.site.Name)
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

// exit returns the probe for one instruction that leaves the function.
func (w siteWork) exit(exit flow.Exit) (probe Probe, err error) {
	probe = Probe{
		Role: w.exitRole(), Point: exit.Point, Tail: exit.Tail, Guard: exit.Guard,
		Goroutine: !w.site.Return && w.program.HasGoroutine(w.site.Func), Values: &compile.Compiled{},
	}
	if !exit.Tail { // a tail call has no result yet
		probe.Values, err = w.results()
		if err != nil {
			return probe, err
		}
	}
	if w.opts.Caller && w.site.Return {
		probe.Caller = w.returnAddress()
	}
	if w.opts.Decoded {
		probe.Caveat, probe.sharedExit = "", exit.Shared
	} else {
		// The kernel cannot tell whose call a shared exit ends, or whether a jump through a pointer stays inside.
		probe.Approximate = exit.Shared || exit.Guard != nil && len(exit.Guard.Masks()) == 0
	}
	if w.opts.Decoded && !w.site.Return {
		probe.ReturnAddress = w.returnAddressAt(exit)
	}
	return probe, w.rebase(&probe, int64(exit.Address-w.site.Address))
}
