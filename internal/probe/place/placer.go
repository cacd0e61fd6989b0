package place

import (
	"cmp"
	"errors"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Placer places one site at a time.
type Placer struct {
	opts Options
	// Notes are for the user, and never repeat.
	Notes diag.List
	noted map[string]bool
	// hasEntry says that the run has a function whose calls can be timed.
	hasEntry bool
	// sites counts those of the run, and functions the entries among them. Both are 0 if they are not known.
	sites, functions int
	// lacking holds, for each value that was asked for, why a site lacked it, or nil once one had it.
	lacking map[string]error
	users   *fileUsers
	// copied remembers for each file whether its code runs from a copy.
	copied     map[*target.File]copies
	returnRule returnRule
}

// NewPlacer returns a Placer.
func NewPlacer(opts Options) *Placer {
	opts.Host = host.OrCautious(opts.Host)
	users := newFileUsers(opts)
	return &Placer{
		opts: opts, users: users, returnRule: returnRule{users: users},
		noted: map[string]bool{}, lacking: map[string]error{}, copied: map[*target.File]copies{},
	}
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
	placer *Placer
	// opts are the placer's, as far as they hold at this site.
	opts    *Options
	site    *target.Site
	arch    *arch.Arch
	program *flow.Program
}

// work prepares to place a site, or says why nothing in its code may be probed.
func (p *Placer) work(site *target.Site) (siteWork, error) {
	w := siteWork{placer: p, opts: p.optionsFor(site), site: site}
	var err error
	w.arch, err = arch.For(site.File.ELF())
	if err != nil {
		return w, err
	}
	w.program, err = site.File.Code()
	if err != nil {
		return w, err
	}
	if err := w.checkThumb(); err != nil {
		return w, err
	}
	if err := cmp.Or(p.checkCopied(site), p.checkSemaphore(site), w.checkFIPS()); err != nil {
		return w, err
	}
	w.program.SetShadowStacks(p.users.mayHaveShadowStacks(site.File))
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
	case site.Kind == target.Entry && (site.Return || w.opts.Follow || w.needsExit()):
		probes, err = w.call()
	case site.Return || site.Span == nil && w.opts.Values.FiltersResults():
		err = errNoExit
	case w.opts.CallsOnly && (site.Kind != target.Inlined || !p.hasEntry):
		err = errNoExit
	default:
		if w.opts.Follow {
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
		probe.FiltersResults = w.opts.Values.FiltersResults()
		if probe.Caveat != "" {
			w.placer.note("%s: %s.", Describe(w.site), strings.TrimSuffix(probe.Caveat, "."))
		}
		offset, err := w.site.File.Offset(probe.Address)
		if err != nil {
			return err
		}
		probe.Offset = offset
	}
	return nil
}
