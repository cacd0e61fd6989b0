package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// isMistake reports whether an error lies in what was typed, so that no other site would fare better.
func isMistake(err error) bool { return errors.As(err, new(*compile.SyntaxError)) }

// futureMark follows the name of a Rust async function whose calls are timed, as they do none of its work.
const futureMark = " (creating its future)"

// FuncName returns the name under which the probe's hits or calls are shown.
func (p *Probe) FuncName() string {
	if p.Site.Span != nil {
		return p.Site.Span.Name
	}
	timed := p.Role == model.RoleEntry || p.Role == model.RoleExit
	if !timed || !compile.IsRust(p.Site.Func) {
		return p.Site.Name
	}
	debug, _ := p.Site.File.DebugInfo() // without it, an async function looks like any other
	if debug == nil {
		return p.Site.Name
	}
	if future, _ := debug.ReturnsFuture(p.Site.Address); future {
		return p.Site.Name + futureMark
	}
	return p.Site.Name
}

func whereOf(site *target.Site) compile.Where {
	return compile.Where{
		File: site.File.File, Func: site.Func, Name: site.Name, Address: site.Address,
		AtEntry: site.Kind == target.Entry, Inline: site.Inline, USDT: site.USDT, GoTypes: site.File.GoTypeTable(),
	}
}

// request returns what was asked for, without the values that are tied to other sites.
func (w siteWork) request() compile.Request { return w.opts.Values.At(whereOf(w.site)) }

// checkTiedValues refuses a value that is tied to a site which the run lacks, as it would never be read.
func checkTiedValues(values compile.Request, sites []target.Site) error {
	for _, name := range values.Sites() {
		if !slices.ContainsFunc(sites, func(site target.Site) bool { return whereOf(&site).Is(name) }) {
			return diag.Failf("a value is for @%s, but no such site is traced", name).
				Hintf("write the site's name after the @, as in size=arg1@%s", sites[0].Name)
		}
	}
	return nil
}

// args compiles what is read when the site is reached. A value that only other sites have is left out here.
func (w siteWork) args() (*compile.Compiled, error) {
	request := w.request()
	request.Results = w.opts.Follow // for the advice in errors
	if !request.Auto && len(request.Args) == 0 && request.Filter == "" {
		return &compile.Compiled{}, nil
	}
	compiled, err := w.compile(compile.Args, request, false)
	if errors.As(err, new(*compile.NameError)) {
		request.Args = w.argsOfSite()
		compiled, err = w.compile(compile.Args, request, false)
	}
	if err == nil {
		for _, arg := range request.Args {
			w.placer.lacking[arg] = nil
		}
	}
	return compiled, err
}

// argsOfSite returns those of the values asked for that this site has, and remembers which it lacks.
func (w siteWork) argsOfSite() (args []string) {
	for _, arg := range w.request().Args {
		alone := compile.Request{Args: []string{arg}, Results: w.opts.Follow, StringSize: w.opts.Values.StringSize}
		_, err := w.compile(compile.Args, alone, false)
		if err == nil {
			args = append(args, arg)
			continue
		}
		if _, seen := w.placer.lacking[arg]; !seen {
			w.placer.lacking[arg] = fmt.Errorf("cannot read %s at %s: %w", arg, Describe(w.site), err)
		}
		w.placer.note("Some functions have no %s, and are traced without it.", arg)
	}
	return args
}

// results compiles what is read when the function returns.
func (w siteWork) results() (*compile.Compiled, error) {
	request := w.request()
	if w.site.Return && w.site.Span == nil && request.FiltersArgs() {
		return nil, diag.Failf("a return alone cannot be filtered by arguments").
			Hintf("use --return instead of %%return")
	}
	if w.site.Return && len(request.Args) > 0 {
		w.placer.note("--arg is read on entry, so it does not apply to %%return; --return shows both.")
	}
	request.ReturnAlone = w.site.Return && !w.site.EndsSpan
	request.Results = request.Results || request.Ret != "" || request.FiltersResults()
	if !request.Results && len(request.After) == 0 && request.Filter == "" {
		return &compile.Compiled{}, nil
	}
	request.After = w.afterOfSite(request)
	return w.compile(compile.Results, request, true)
}

// afterOfSite is [siteWork.argsOfSite] for the values that are read when the function returns.
func (w siteWork) afterOfSite(request compile.Request) (after []string) {
	for _, typed := range request.After {
		trial := compile.Request{After: append(slices.Clip(after), typed), Ret: request.Ret, StringSize: request.StringSize}
		_, err := w.compile(compile.Results, trial, true)
		if !errors.As(err, new(*compile.NameError)) || request.FiltersAfter(typed) { // a filter cannot do without it
			after = trial.After
			w.placer.lacking[typed] = nil
			continue
		}
		if _, seen := w.placer.lacking[typed]; !seen {
			w.placer.lacking[typed] = fmt.Errorf("cannot read %s after %s: %w", typed, Describe(w.site), err)
		}
		w.placer.note("Some functions have no %s, and are traced without it.", typed)
	}
	return after
}

// compileFunc is [compile.Args] or [compile.Results].
type compileFunc func(compile.Where, compile.Request) (*compile.Compiled, error)

func (w siteWork) compile(with compileFunc, request compile.Request, atExit bool) (*compile.Compiled, error) {
	debug, err := w.site.File.DebugInfo()
	if err != nil {
		w.placer.note("The debug information of %s is not used: %v.", w.site.File.Path(), err)
	}
	where := whereOf(w.site)
	where.Debug, where.Code, where.Capturing = debug, w.program, w.capturing(atExit)
	compiled, err := with(where, request)
	if err != nil {
		return nil, err
	}
	for _, note := range compiled.Notes {
		w.placer.tell(note)
	}
	return compiled, nil
}
