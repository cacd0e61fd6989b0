package model

import "time"

// Needs is what an output asks of a run. It decides what the probes fetch, and what the pipeline does with that.
type Needs struct {
	// Values are those that the output groups by or adds up.
	Values []Expression
	// Callers and Stacks ask for each hit's direct caller and its whole stack, with names.
	Callers, Stacks bool
	// Comms and Pids ask for the name and the process of each hit's thread.
	Comms, Pids bool
	// Cgroups and Globals ask for each hit's [Surroundings].
	Cgroups, Globals bool
	// ExactCgroups says that they are worth a run on perf, which notes the cgroup at the hit itself.
	ExactCgroups bool
	// Calls asks for entries to be paired with exits, if the run has both.
	// Without it an entry arrives at once as a hit, and exits are dropped.
	Calls bool
	// Ages asks for open calls to be checked on, so that it is known how long those that do not return have lasted.
	Ages bool
	// Heap asks for probes on the allocators of the traced processes. The operands then name only further files.
	Heap bool
	// States asks for what the threads do between their hits: run, wait for a CPU or block.
	States bool
	// LoneExits asks for the exits whose entries were not seen, as hits.
	LoneExits bool
	// BareExits says that an exit need not carry its thread's name, as its entry does.
	BareExits bool
	// ProbeCost asks for the probes' own share of each duration to be measured.
	ProbeCost bool
	// CountsUnfinished says that the output shows an unfinished call like any other, so that it counts towards a limit.
	CountsUnfinished bool
	// TotalsOnly says that the number of hits at each probe is all that is wanted, so that they may come as a [Tally].
	// Each is then of one Interval, unless that is 0.
	TotalsOnly bool
	Interval   time.Duration
}

// Expression is a value as it was typed, and the flag that it followed.
type Expression struct{ Flag, Text string }
