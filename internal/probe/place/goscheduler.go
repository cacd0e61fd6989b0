package place

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// The probes in Go's scheduler are plain ones, on the entries and calls of compiled functions. None changes a return
// address or sits in the assembly that switches stacks. Entering and leaving a system call take no trap.

// The runtime's assembly depends on these offsets, which are the same in every release that is followed.
const (
	offsetOfMInG     = 48
	offsetOfG0InM    = 0
	offsetOfGInGobuf = 16
)

// A goStep is a step of the scheduler, and where runtime/proc.go or runtime/coro.go takes it.
type goStep struct {
	role model.Role
	// functions are the names that the function has had in one release or another.
	functions []string
	// callee, unless "", puts the probes on the function's calls of that, rather than on its entry.
	callee string
	// optional marks a step that some programs lack.
	optional bool
}

const (
	goChangeStatus = "runtime.casgstatus"
	goSwitchTo     = "runtime.gogo"
	goWake         = "runtime.goready"
)

var goSteps = []goStep{
	{role: model.RolePark, functions: []string{"runtime.gopark"}},
	{role: model.RoleSuspend, functions: []string{"runtime.preemptPark"}},
	{role: model.RoleYield, functions: []string{"runtime.goschedImpl"}},
	{role: model.RoleYield, functions: []string{"runtime.goyield_m"}},
	{role: model.RoleYield, functions: []string{"runtime.exitsyscall0", "runtime.exitsyscallNoP"}},
	{role: model.RoleReady, functions: []string{"runtime.ready"}, callee: goChangeStatus},
	{role: model.RoleReady, functions: []string{"runtime.injectglist"}, callee: goChangeStatus},
	{role: model.RoleReady, functions: []string{"runtime.findRunnable", "runtime.findrunnable"}, callee: goChangeStatus},
	{role: model.RoleRun, functions: []string{"runtime.execute"}, callee: goSwitchTo},
	// The two sides of iter.Pull hand the thread to each other.
	{role: model.RoleRun, functions: []string{"runtime.coroswitch_m"}, callee: goSwitchTo, optional: true},
}

// goCoroutineSwitch is how one of those sides parks. It is usually inlined.
const goCoroutineSwitch = "runtime.coroswitch"

// GoScheduler returns the probes that follow the goroutines in the files of some others, if there are any.
// It fails for a runtime in which a goroutine could stop or start unseen.
func GoScheduler(placed []Probe, opts Options) (probes []Probe, err error) {
	placer := NewPlacer(opts)
	var done []*target.File
	for i := range placed {
		file := placed[i].Site.File
		if slices.Contains(done, file) || !file.IsGo(placed[i].Address) {
			continue
		}
		done = append(done, file)
		added, err := placer.goScheduler(placed[i].Site, placed[i].Arch)
		if err != nil {
			return nil, diag.Failf("cannot follow the goroutines of %s, as %w", file.Path(), diag.WithoutHint(err)).
				Hintf("time its calls with `uprobe latency`")
		}
		probes = append(probes, added...)
	}
	return probes, nil
}

// goRuntime is the placing of the probes in one file's scheduler.
type goRuntime struct {
	placer  *Placer
	file    *target.File
	arch    *arch.Arch
	program *flow.Program
	probes  []Probe
}

func (p *Placer) goScheduler(in *target.Site, machine *arch.Arch) (_ []Probe, err error) {
	if machine.Name != "amd64" && machine.Name != "arm64" {
		return nil, fmt.Errorf("it is for %s, and only amd64 and arm64 are known", machine.Name)
	}
	r := &goRuntime{placer: p, file: in.File, arch: machine}
	if r.program, err = r.file.Code(); err != nil {
		return nil, err
	}
	inlined := r.file.GoInlined()
	if inlined == nil {
		return nil, errors.New("it has no function table of Go 1.18 or later")
	}
	for _, step := range goSteps {
		if i := slices.IndexFunc(step.functions, func(name string) bool { return inlined[name] }); i >= 0 {
			return nil, fmt.Errorf("the compiler has inlined %s", step.functions[i])
		}
		if err := r.placeStep(step); err != nil {
			return nil, err
		}
	}
	if err := r.placeStackSwitches(); err != nil {
		return nil, err
	}
	return r.probes, nil
}

func (r *goRuntime) placeStep(step goStep) error {
	before := len(r.probes)
	for _, name := range step.functions {
		found, _ := r.file.Named(name) // what is missing is reported below
		for _, fn := range found {
			if fn.Name != name || fn.Suffix != "" {
				continue
			}
			if err := r.placeStepIn(fn, step); err != nil {
				return err
			}
		}
	}
	switch {
	case len(r.probes) > before || step.optional:
		return nil
	case step.callee != "":
		return fmt.Errorf("its runtime has no %s that calls %s", step.functions[0], step.callee)
	}
	return fmt.Errorf("its runtime has no %s", step.functions[0])
}

func (r *goRuntime) placeStepIn(fn elfsym.Symbol, step goStep) error {
	goroutine := fetch.Expr{Base: r.arch.Go.Args[0]}
	switch {
	case step.role == model.RolePark:
		goroutine = fetch.Expr{Base: r.arch.Goroutine}
	case step.callee == goSwitchTo:
		// Assembly takes its argument on the stack, above the room for a link register if there is one.
		argument := fetch.Expr{Base: r.arch.SP}.Load(int64(r.arch.WordSize) - r.arch.ReturnPop)
		goroutine = argument.Load(offsetOfGInGobuf)
	}
	if step.callee == "" {
		return r.place(step.role, fn.Address, goroutine)
	}
	calls, err := r.program.GoCalls(fn, step.callee)
	for _, call := range calls {
		err = errors.Join(err, r.place(step.role, call, goroutine))
	}
	return err
}

// placeStackSwitches probes the last moment at which a goroutine that wakes another, or switches to a coroutine, is on
// its own stack. The functions for those are inlined all over the runtime, and each copy has one call that leaves it.
func (r *goRuntime) placeStackSwitches() error {
	functions, err := r.file.Functions()
	if err != nil {
		return err
	}
	own := fetch.Expr{Base: r.arch.Goroutine}
	for _, fn := range functions {
		if !r.isInRuntime(fn) {
			continue
		}
		for _, call := range r.callsFrom(fn, goWake, "runtime.systemstack") {
			err = errors.Join(err, r.place(model.RoleWake, call, own, own.Load(offsetOfMInG).Load(offsetOfG0InM)))
		}
		for _, call := range r.callsFrom(fn, goCoroutineSwitch, "runtime.mcall") {
			err = errors.Join(err, r.place(model.RolePark, call, own))
		}
	}
	return err
}

// isInRuntime includes the functions that the runtime defines for other packages, such as sync.runtime_Semrelease.
func (r *goRuntime) isInRuntime(fn elfsym.Symbol) bool {
	return (strings.HasPrefix(fn.Name, "runtime.") || strings.Contains(fn.Name, ".runtime_")) && r.file.IsGo(fn.Address)
}

// callsFrom returns the calls in fn that the source has in a caller, which is fn itself or inlined into it.
func (r *goRuntime) callsFrom(fn elfsym.Symbol, caller, callee string) []elfsym.Address {
	calls, _ := r.program.GoCalls(fn, callee) // only some assembly cannot be decoded
	return slices.DeleteFunc(calls, func(call elfsym.Address) bool {
		positions := r.file.GoPositions(call)
		return len(positions) == 0 || positions[0].Function != caller
	})
}

// place adds a probe that reads some words, on a function's entry or on one of its calls.
func (r *goRuntime) place(role model.Role, address elfsym.Address, words ...fetch.Expr) error {
	site, ok := r.file.SiteHolding(address)
	if !ok {
		return fmt.Errorf("no function holds %v", address)
	}
	site.Optional = false
	w, err := r.placer.work(site)
	if err != nil {
		return err
	}
	probe := Probe{Role: role, Point: flow.Point{Address: address}, Values: &compile.Compiled{}}
	for _, word := range words {
		probe.Values.Reads = append(probe.Values.Reads, fetch.Read{Kind: fetch.Word, From: word})
	}
	if address == site.Address {
		probe.Point, err = r.program.Entry(site.Func, w.needs(&probe, false))
	} else {
		err = r.program.Check(address)
	}
	if err != nil {
		return err
	}
	probes := []Probe{probe}
	err = w.locate(probes)
	r.probes = append(r.probes, probes...)
	return err
}
