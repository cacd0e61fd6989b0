package place

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// MaxCapturingSites is the most functions of a run in which BPF programs read what tracefs cannot.
// A program has code for each, and a pattern that matches hundreds should cost no more than its probes.
const MaxCapturingSites = 64

// countSites tells the placer how large the run is.
func (p *Placer) countSites(sites []target.Site) {
	p.sites = len(sites)
	for i := range sites {
		if sites[i].Kind == target.Entry {
			p.functions++
		}
	}
}

// checkAfter refuses --after in a run without a function, where it would never be read.
func (p *Placer) checkAfter(sites []target.Site) error {
	returns := func(site target.Site) bool {
		return site.Kind == target.Entry && (site.Span == nil || site.Return) && !site.Hidden
	}
	if len(p.opts.Values.After) > 0 && !slices.ContainsFunc(sites, returns) {
		return mistakef("--after is read when a function returns, and no SITE is a function with a return of its own")
	}
	return nil
}

// capturing says whether a BPF program may read at the site, or when its calls return.
func (w siteWork) capturing(atExit bool) compile.Capturing {
	var c compile.Capturing
	switch {
	case !w.opts.Decoded || w.placer.sites == 0:
		c.WhyNot = value.NeedsBPF
	case w.arch.Name != "amd64" && w.arch.Name != "arm64":
		c.WhyNot = "not kept on " + w.arch.Name
	case w.placer.functions > MaxCapturingSites || w.site.Kind != target.Entry && w.placer.sites > MaxCapturingSites:
		c.WhyNot = fmt.Sprintf("not kept in a run of over %d functions", MaxCapturingSites)
	case w.site.Return:
		c.WhyNot = "not kept for a return alone"
	case w.site.Kind == target.Entry && w.loopsToStart():
		c.WhyNot = "not kept in a function that starts with a loop"
	default:
		c.Allowed = true
	}
	if atExit && w.opts.Method != Kernel && (len(w.opts.Values.After) > 0 || w.opts.Values.FiltersResults()) {
		exits, err := w.program.Exits(w.site.Func)
		c.OwnExits = err == nil && !slices.ContainsFunc(exits, func(e flow.Exit) bool { return e.Tail && !e.Loop || e.Shared })
	}
	return c
}

// needsExit reports whether the function's calls are followed although the run's are not.
func (w siteWork) needsExit() bool {
	if w.site.Span != nil {
		return false
	}
	where := whereOf(w.site)
	where.Capturing = w.capturing(false)
	return compile.NeedsExit(where, w.request())
}

// readsGlobalsAtExit reports a read relative to the instruction pointer, which a kernel return probe has lost.
func (w siteWork) readsGlobalsAtExit() bool {
	if !w.capturing(true).OwnExits {
		return false
	}
	results, err := w.results()
	return err == nil && slices.ContainsFunc(results.Reads, func(read fetch.Read) bool { return read.From.Base == w.arch.IP })
}

// captureNeeds returns what a program reads at an entry probe: its own buffers, and the words that it keeps for the exit.
// These are not rebased, as the program itself corrects the stack and instruction pointers.
func (w siteWork) captureNeeds(probe *Probe) (needed []fetch.Expr) {
	for _, read := range probe.Values.Reads {
		if read.IsCaptured() {
			needed = append(needed, read.Exprs()...)
		}
	}
	if probe.Role == model.RoleEntry && w.capturing(true).Allowed {
		if results, err := w.results(); err == nil { // placing the exits reports the error
			needed = append(needed, fetch.KeptWords(results.Reads)...)
		}
	}
	return slices.DeleteFunc(needed, func(e fetch.Expr) bool {
		return len(e.Loads) == 0 && (e.Base == w.arch.SP || e.Base == w.arch.IP)
	})
}
