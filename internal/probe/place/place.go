// Package place decides which instructions to probe for each site, and what to read there.
// It only reads files, so it needs no root.
package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/flow"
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
	// RaisesSemaphores says that a live run on a process or command will raise the USDT semaphores that the kernel cannot.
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

// Placer places one site at a time.
type Placer struct {
	Options
	// Notes are for the user, and never repeat.
	Notes diag.List
	noted map[string]bool
	// hasEntry says that the run has a function whose calls can be timed.
	hasEntry bool
	// lacking holds, for each value that was asked for, why a site lacked it, or nil once one had it.
	lacking  map[string]error
	audience *audience
	copied   map[*target.File]copies
	returns  returnRule
}

// NewPlacer returns a Placer.
func NewPlacer(opts Options) *Placer {
	opts.Host = host.OrCautious(opts.Host)
	audience := newAudience(opts)
	return &Placer{
		Options: opts, audience: audience, returns: returnRule{audience: audience},
		noted: map[string]bool{}, lacking: map[string]error{}, copied: map[*target.File]copies{},
	}
}

// Place fails if any site that was named exactly cannot be probed, or if none can.
func Place(sites []target.Site, opts Options) (*Placement, error) {
	if len(sites) > MaxProbes {
		return nil, tooMany(text.Count(len(sites), "site"))
	}
	if err := opts.Values.Check(); err != nil {
		return nil, err
	}
	placer, p := NewPlacer(opts), &Placement{}
	placer.hasEntry = slices.ContainsFunc(sites, func(site target.Site) bool { return site.Kind == target.Entry })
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
	for _, arg := range opts.Values.Args {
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
	return nil, fmt.Errorf("cannot follow calls of %s: it exists only inlined, with no return to see; use trace or count", sites[0].Name)
}

func tooMany(what string) error {
	return fmt.Errorf("%s are more than the limit of %d probes, beyond which the kernel takes minutes; narrow the pattern", what, MaxProbes)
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

func (p *Placer) note(format string, args ...any) { p.tell(diag.Notef(format, args...)) }

// tell adds a diagnostic, unless the same has been said already.
func (p *Placer) tell(d diag.Diagnostic) {
	line := d.String()
	if !p.noted[line] {
		p.noted[line] = true
		p.Notes = append(p.Notes, d)
	}
}

var errNoExit = errors.New("it is not the start of a function, so there is no return to see")

// siteWork is the placing of one site.
type siteWork struct {
	*Placer
	site    *target.Site
	arch    *arch.Arch
	program *flow.Program
}

// work prepares to place a site, or says why nothing in its code may be probed.
func (p *Placer) work(site *target.Site) (siteWork, error) {
	w := siteWork{Placer: p, site: site}
	var err error
	if w.arch, err = arch.For(site.File.ELF()); err != nil {
		return w, err
	}
	if w.program, err = site.File.Code(); err != nil {
		return w, err
	}
	if err := w.checkThumb(); err != nil {
		return w, err
	}
	if err := cmp.Or(p.checkCopied(site), p.checkSemaphore(site), w.checkFIPS()); err != nil {
		return w, err
	}
	w.program.SetShadowStacks(p.audience.mayHaveShadowStacks(site.File))
	return w, nil
}

// Site returns the probes for a site, or why it cannot have any. See also [Placer.FollowTailCalls].
func (p *Placer) Site(site *target.Site) ([]Probe, error) {
	w, err := p.work(site)
	if err != nil {
		return nil, err
	}
	var probes []Probe
	switch {
	case site.Kind == target.Entry && (site.Return || p.Follow):
		probes, err = w.call()
	case site.Return || p.Values.FiltersResults(), p.CallsOnly && (site.Kind != target.Inlined || !p.hasEntry):
		err = errNoExit
	default:
		if p.Follow {
			p.note("Inlined copies, lines and USDT probes have no return, so they show as hits.")
		}
		probes, err = w.hit()
	}
	if err != nil {
		return nil, err
	}
	return probes, w.locate(probes)
}

// locate completes the site's probes with what they all have in common, and with their offsets in the file.
func (w siteWork) locate(probes []Probe) error {
	for i := range probes {
		probe := &probes[i]
		probe.Site, probe.Arch = w.site, w.arch
		probe.FiltersResults = w.Values.FiltersResults()
		if probe.Caveat != "" {
			w.note("%s: %s.", Describe(w.site), strings.TrimSuffix(probe.Caveat, "."))
		}
		var err error
		if probe.Offset, err = w.site.File.Offset(probe.Address); err != nil {
			return err
		}
	}
	return nil
}
