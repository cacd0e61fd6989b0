// Package run is the one driver of a trace, for the verbs, for serve and for the public API:
//
//	Spec -> Prepare -> Plan -> Start -> Run -> Stream -> output
//
// [Prepare] only reads, so it needs no root, and its [Plan] can be printed as a script instead of being started.
package run

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/stacks"
	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Spec is all that was asked of a run. It is plain data, the same on any machine.
type Spec struct {
	// Operands are BINARY and its SITEs, as they were typed. TargetsFile names more.
	Operands    []string
	TargetsFile string
	// Binary, if set, stands for both, in a run that does what it can with whichever file the name leads to.
	// A site that cannot be probed is listed in [Plan.Missing], and calls that cannot be followed are counted.
	Binary    *target.Binary
	DebugDirs []string

	Scope model.Scope
	// Values are the ones to read at each site.
	Values compile.Request
	// Min leaves out the calls that are not known to have lasted so long. It implies [FollowAll].
	Min    time.Duration
	Follow Follow
	// Key pairs the ends of spans: an expression, or START..END. Without it they pair by thread or goroutine.
	Key string
	// Within is a SITE or BINARY:SITE. Unless it is "", only what happens inside its calls is wanted.
	Within string
	// Callees is how many levels of the functions that the named ones call are followed too, inside their calls.
	Callees int
	// Method is how to see returns.
	Method place.Method
	// NoTailCalls leaves a call that ends in a tail jump untimed, and so spares the functions that it reaches their probes.
	NoTailCalls bool
	// Exact keeps probes from moving to cheaper instructions.
	Exact bool
	// Unchecked accepts a place whose safety cannot be determined.
	Unchecked bool

	// Needs is what the output wants besides the values.
	Needs model.Needs
	// NoSystemWide has a run that needs states open no scheduler event beyond the traced threads.
	NoSystemWide bool
	// KernelText says that the output is the kernel's own text, as for a script or for probes that are added.
	// Each probe then has to mean something alone.
	KernelText bool
	// Tally is what a script is to add up. Regrouped says that more is wanted than a row of text for each function.
	Tally     shell.Tally
	Regrouped bool

	// Duration and Limit end the run after that long, or after that many hits or calls. Either may be 0.
	Duration time.Duration
	Limit    uint64
	// BufferKB is the size of each CPU's buffer, or 0 for the default.
	BufferKB int
	// StackKB is the most that is copied of a stack, or 0 for the default.
	StackKB int
}

// sampling returns what perf is to copy at each hit.
func (s Spec) sampling() model.Sampling {
	var sampling model.Sampling
	if s.Needs.Stacks {
		sampling = stacks.Sampling(s.StackKB << 10)
	}
	sampling.Cgroups = s.Needs.Cgroups
	return sampling
}

// Follow says which calls are followed from entry to exit.
type Follow uint8

const (
	// FollowForResults follows calls only if a value or the filter needs their results.
	FollowForResults Follow = iota
	// FollowFunctions follows the calls of functions. Other sites, such as lines, stay single hits.
	FollowFunctions
	// FollowAll refuses a site that has no exit.
	FollowAll
)

// TargetOptions returns how the spec's names are looked up on a machine.
func (s Spec) TargetOptions(facts host.Facts) target.Options {
	return target.Options{
		Scope: s.Scope, Host: facts, TargetsFile: s.TargetsFile, DebugDirs: s.DebugDirs, Fallbacks: !s.KernelText,
		Within: s.Within,
	}
}

// PlaceOptions returns how the spec's probes are placed on a machine.
func (s Spec) PlaceOptions(facts host.Facts) place.Options {
	return place.Options{
		Scope: s.Scope, Host: facts, Values: s.Values, Method: s.Method, Cheap: !s.Exact, Unchecked: s.Unchecked,

		Key:              s.Key,
		Within:           s.Within != "",
		Ages:             s.needs().Ages,
		NoTailCalls:      s.NoTailCalls,
		Follow:           s.follow() != FollowForResults,
		CallsOnly:        s.follow() == FollowAll,
		Caller:           s.needs().Callers || s.Needs.Stacks,
		Stack:            s.Needs.Stacks,
		Decoded:          !s.KernelText,
		RaisesSemaphores: !s.KernelText && s.Scope.HasProcesses(),
	}
}

func (s Spec) packOptions(facts host.Facts) pack.Options {
	return pack.Options{
		Comm:      s.needs().Comms && !s.KernelText, // the kernel's text shows it anyway
		BareExits: s.Needs.BareExits,
		Stacks:    s.Needs.Stacks,
		Host:      facts,
	}
}
