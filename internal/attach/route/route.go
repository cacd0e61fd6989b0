// Package route decides how a run is limited to its processes: by perf, or by an instance. It changes nothing.
//
// An instance filters by thread id, so every process that maps a probed file takes the traps.
// Perf puts the breakpoints in the traced processes alone, but can lose one at an exec.
// Only perf copies stacks and notes cgroups, so a run that has them uses its per-CPU events wherever another would use an instance.
package route

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Request is what the choice depends on.
type Request struct {
	Scope model.Scope
	// User runs the scope's command. Nil means that we do.
	User *launch.User
	// Files are the probed files.
	Files []*elfsym.File
	Host  host.Facts
	// Samples says that stacks are to be copied, and Cgroups that each hit's cgroup is to be noted.
	Samples, Cgroups bool
}

// Sharing is how far the probed files are used outside the run's scope.
type Sharing uint8

const (
	// Unshared files are programs that no other process runs.
	Unshared Sharing = iota
	// Shareable files have no other user in sight, but are libraries or part of a container's image.
	Shareable
	// Shared files are in use by another process.
	Shared
)

// Choice is the route of a run, and what speaks against it. The zero Choice is a plain instance.
type Choice struct {
	Sharing Sharing
	// Refusal, unless nil, says that the run needs perf and cannot have it.
	Refusal error
	// Notices tell of the bystanders that an instance will slow.
	Notices diag.List

	// samples says that an instance will not do, and stacks that they are why.
	perf, samples, stacks bool
	scope                 model.Scope
	// needsPerf says that an instance would have to tell processes apart by the host's ids, which we cannot see.
	needsPerf bool
}

// Route returns [model.RoutePerf], [model.RoutePerCPU] or [model.RouteInstance].
func (c Choice) Route() model.Route {
	switch {
	case c.perf:
		return model.RoutePerf
	case c.samples, c.scope.Cgroup != "":
		return model.RoutePerCPU
	}
	return model.RouteInstance
}

// Choose weighs exact counts against sparing bystanders.
func Choose(r Request) Choice {
	choice := r.choose()
	choice.stacks = r.Samples
	return choice
}

// samples reports whether the run wants what only perf gives with a hit.
func (r Request) samples() bool { return r.Samples || r.Cgroups }

func (r Request) choose() Choice {
	scope := r.Scope
	if scope.IsEverything() {
		return Choice{samples: r.samples()}
	}
	if !scope.HasProcesses() {
		return r.chooseUnconfined()
	}
	inNamespace := !r.Host.InInitialPIDNamespace()
	choice := Choice{
		Sharing:   r.judgeSharing(),
		scope:     scope,
		samples:   r.samples(),
		needsPerf: inNamespace && (len(scope.Pids) > 0 || scope.NoChildren),
	}
	if scope.Route == model.RouteInstance {
		choice = choice.WithoutPerf(errors.New("--route is instance"))
		if r.Samples {
			choice.Notices.Add(diag.Notef("An instance cannot copy stacks, so perf events on each CPU take its place. " +
				"They too lose no process."))
		}
		return choice
	}
	automatic := scope.Route != model.RoutePerf
	// Inside a PID namespace most other processes are out of sight, and children that are left out are others too.
	anyToSpare := choice.Sharing == Shared || scope.NoChildren || inNamespace
	if automatic && choice.Sharing == Unshared && !anyToSpare {
		return choice
	}
	if err := r.Host.PerfUsable(); err != nil {
		return choice.WithoutPerf(err)
	}
	if automatic && (!choice.needsPerf || r.samples()) {
		if err := whyNotPerf(r.forecastEscapes(), anyToSpare); err != nil {
			return choice.WithoutPerf(err)
		}
	}
	choice.perf = true
	return choice
}

// chooseUnconfined is for a cgroup or a name. Any process may come to have those, so all have to take the traps.
func (r Request) chooseUnconfined() Choice {
	choice := Choice{Sharing: r.judgeSharing(), scope: r.Scope, samples: r.samples()}
	if choice.Sharing == Shared {
		choice = choice.WithoutPerf(errors.New("only -p, --tid or a command can spare them"))
	}
	if r.Scope.Cgroup == "" {
		return choice
	}
	group, err := r.Host.Cgroup(r.Scope.Cgroup)
	if err == nil {
		err = r.Host.CgroupUsable(group)
	}
	if err != nil {
		return choice.withoutCgroups(err)
	}
	return choice
}

func (c Choice) withoutCgroups(why error) Choice {
	c.Notices = nil
	c.Refusal = diag.Failf("--cgroup cannot work here: %w", why).Hintf("give its processes with -p")
	return c
}

// whyNotPerf returns nil if perf is the better route.
func whyNotPerf(f forecast, anyToSpare bool) error {
	switch {
	case f.escape != "":
		return fmt.Errorf("perf would lose a process at an exec, as %s", f.escape)
	case f.startsPrograms && !anyToSpare:
		return errors.New("leaving it alone could miss a program that the traced one starts")
	}
	return nil
}

// WithoutPerf returns the choice that is left when perf cannot be used for the given reason.
func (c Choice) WithoutPerf(why error) Choice {
	const blind = "%s cannot work inside this PID namespace: tracefs knows only the host's ids, and %w"
	c.perf = false
	isBlind := c.needsPerf && !c.samples
	switch {
	case c.scope.Route == model.RoutePerf:
		c.Refusal = why
	case isBlind && len(c.scope.Tids) > 0:
		c.Refusal = diag.Hintf(fmt.Errorf(blind, "--tid", why), "run uprobe on the host")
	case isBlind && len(c.scope.Pids) > 0:
		c.Refusal = diag.Hintf(fmt.Errorf(blind, "-p", why), "run uprobe on the host, or start the program with -- COMMAND")
	case isBlind:
		c.Refusal = diag.Hintf(fmt.Errorf(blind, "--no-children", why), "run uprobe on the host")
	case c.Sharing == Shared:
		const slowed = "other processes that use the probed file are slowed too, though not recorded (%w)."
		c.Notices = diag.List{diag.Warningf(slowed, why)}
	case c.Sharing == Shareable:
		const maySlow = "No other process uses the probed file now. One that starts to will be slowed, though not recorded (%w)."
		c.Notices = diag.List{diag.Notef(maySlow, why)}
	}
	return c
}

// After returns the choice that is left when this one's route has failed for want of perf, with what is new to tell.
func (c Choice) After(failure error) Choice {
	if c.perf {
		return c.WithoutPerf(failure)
	}
	if c.scope.Cgroup != "" {
		return c.withoutCgroups(failure)
	}
	c.samples = false
	c = c.WithoutPerf(failure)
	const short = "stacks will have only the function and its caller, as perf is needed to copy them (%w)."
	const late = "a thread that exits or moves may have no cgroup or its next one, as perf is needed to see that at the hit (%w)."
	c.Notices = diag.List{diag.Warningf(late, failure)}
	if c.stacks {
		c.Notices = diag.List{diag.Warningf(short, failure)}
	}
	return c
}

func (r Request) judgeSharing() Sharing {
	traced := r.tracedProcesses()
	isBystander := func(pid int) bool { return !slices.Contains(traced, pid) }
	sharing := Unshared
	for _, file := range r.Files {
		isProgram := file.IsProgram()
		if slices.ContainsFunc(r.Host.OtherUsers(file.OSFile(), isProgram), isBystander) {
			return Shared
		}
		if !isProgram || procs.Identify(file.OSFile()).OnOverlay() {
			sharing = Shareable
		}
	}
	return sharing
}

// tracedProcesses returns those of the scope that exist already. A command has none.
func (r Request) tracedProcesses() []int {
	return target.Members(r.Scope, r.Host)
}
