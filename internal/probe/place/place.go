// Package place decides which instructions to probe for each site, and what to read there.
// It only reads files and the host facts that it is handed, so it needs no root.
package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
)

// MaxProbes bounds a run. The kernel's cost of defining probes is quadratic: 20,000 take several seconds.
const MaxProbes = 20_000

// Options say what is wanted at every site.
type Options struct {
	// Follow pairs each function's entry with its exits.
	Follow bool
	// CallsOnly refuses sites that have no exit. Inlined copies beside a function's entry stay, as untimed calls.
	CallsOnly bool
	Method    Method
	Values    compile.Request
	// Key is what pairs the ends of spans, as it was typed, or "".
	Key string
	// Within says that the run has sites which enclose the others.
	Within bool
	// Ages says that the run tells a call that is still running from one that was left.
	Ages bool
	// Caller reads the return address.
	Caller bool
	// Stack says that stacks are shown, in which a kernel return probe hides a caller.
	Stack bool
	// Cheap allows moving a probe to an instruction that costs less.
	Cheap bool
	// Unchecked accepts a place whose safety cannot be determined.
	Unchecked bool
	// Scope is the processes being traced.
	Scope model.Scope
	// Host is the machine on which the probes will run. Nil stands for [host.Cautious].
	Host host.Facts
	// RaisesSemaphores says that a live run on a process or command will raise the USDT semaphores that the kernel
	// cannot.
	RaisesSemaphores bool
	// Decoded says that the hits go through a model.Decoder, which can make one call of several probes' hits.
	// Where the kernel's own text is the output, each probe has to mean something alone.
	Decoded bool
	// NoTailCalls leaves a call that ends in a tail jump untimed.
	NoTailCalls bool
	// Linker, if set, lets tail calls be followed into other files.
	Linker *target.Linker
}

// Skip is a site that a pattern matched and that cannot be probed.
type Skip struct {
	Site *target.Site
	Why  error
}

// Placement is the outcome for all sites.
type Placement struct {
	Probes  []Probe
	Skipped []Skip
	Notes   diag.List
}

// Place fails if any site that was named exactly cannot be probed, or if none can.
func Place(sites []target.Site, opts Options) (*Placement, error) {
	if len(sites) > MaxProbes {
		return nil, tooMany(text.Count(len(sites), "site"))
	}
	if err := opts.Values.Check(); err != nil {
		return nil, err
	}
	if err := checkTiedValues(opts.Values, sites); err != nil {
		return nil, err
	}
	// Spans are made of points, and other points may show what happens inside them.
	if slices.ContainsFunc(sites, func(site target.Site) bool { return site.Span != nil && !site.Hidden }) {
		opts.CallsOnly = false
	}
	placer := NewPlacer(opts)
	placer.countSites(sites)
	if err := placer.checkAfter(sites); err != nil {
		return nil, err
	}
	p := &Placement{}
	placer.hasEntry = slices.ContainsFunc(sites, func(site target.Site) bool {
		return site.Kind == target.Entry && site.Span == nil && !site.Hidden
	})
	for i := range sites {
		site := &sites[i]
		if err := placer.checkAArch32(site); err != nil {
			return nil, err
		}
		probes, err := placer.Site(site)
		switch {
		case err == nil:
			p.Probes = append(p.Probes, probes...)
		case errors.Is(err, errNoExit) && site.Kind == target.Inlined && len(sites) > 1:
			placer.note("Inlined copies have no return, so their calls are left out.")
		case site.Optional && !isMistake(err):
			p.Skipped = append(p.Skipped, Skip{site, err})
		default:
			return nil, fmt.Errorf("cannot probe %s: %w", Describe(site), err)
		}
		if len(p.Probes) > MaxProbes {
			return nil, tooMany("the entries and exits of " + text.Count(len(sites), "function"))
		}
	}
	for _, arg := range slices.Concat(opts.Values.Args, opts.Values.After) {
		if err := placer.lacking[arg]; err != nil {
			return nil, err
		}
	}
	switch {
	case len(p.Probes) > 0:
		p.MarkShort()
		p.Probes = placer.FollowTailCalls(p.Probes)
		p.Notes = placer.Notes
		return p, nil
	case len(p.Skipped) > 0:
		return nil, fmt.Errorf("cannot probe %s: %w", Describe(p.Skipped[0].Site), p.Skipped[0].Why)
	}
	return nil, diag.Failf("cannot follow calls of %s: it exists only inlined, with no return to see", sites[0].Name).
		Hintf("use trace or count")
}

func tooMany(what string) error {
	return diag.Failf("%s are more than the limit of %d probes, beyond which the kernel takes minutes", what, MaxProbes).
		Hintf("narrow the pattern")
}

// Describe names a site for a message.
func Describe(site *target.Site) string {
	switch {
	case site.Kind == target.Inlined:
		return fmt.Sprintf("%s inlined at offset %s", site.Name, site.Offset)
	case site.IFunc:
		return fmt.Sprintf("the implementation of %s at offset %s", site.Name, site.Offset)
	}
	return site.Name
}
