package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// spanMark stands between the two sites of a span.
const spanMark = ".."

// Span is the SITE A..B: a call that starts at one site and ends at another. All its [Site]s point to it.
type Span struct {
	// Name is the span as it was typed, and File the file in which it starts.
	Name string
	File *File
	// EndsAtReturn says that B is SITE%return.
	EndsAtReturn bool
	// InFunction says that one call of a function passes both ends.
	InFunction bool
}

// site adds the sites of one SITE. It is a span only if it has no other reading, as names and paths can hold dots.
func (r *resolver) site(file *File, text string) error {
	err := r.single(file, text)
	if err == nil {
		return nil
	}
	text = strings.TrimSpace(text)
	for i, cut := range spanCuts(text) {
		spanErr := r.span(file, text, cut)
		if spanErr == nil {
			return nil
		}
		if i == 0 {
			err = spanErr
		}
	}
	return err
}

// spanCuts returns the places where a SITE could be cut into two. A parent folder and an ellipsis are none.
func spanCuts(text string) (cuts []int) {
	const mostCuts = 8
	for at := 0; at < len(text) && len(cuts) < mostCuts; at++ {
		rest, isMark := strings.CutPrefix(text[at:], spanMark)
		dots := len(rest) - len(strings.TrimLeft(rest, "."))
		startsPath := dots > 0 && strings.HasPrefix(rest[dots:], "/")
		if isMark && !strings.HasSuffix(text[:at], ".") && !strings.HasPrefix(rest, "/") && (dots == 0 || startsPath) {
			cuts = append(cuts, at)
		}
	}
	return cuts
}

// span adds the sites of the span whose mark is at cut.
func (r *resolver) span(file *File, text string, cut int) error {
	first, second := strings.TrimSpace(text[:cut]), strings.TrimSpace(text[cut+len(spanMark):])
	if first == "" || second == "" {
		return syntaxf("%s is not a span; write a site on each side, as in enqueue..finish", text)
	}
	starts, err := r.apart([]*File{file}, first, (*resolver).single)
	if err != nil {
		return fmt.Errorf("the start of %s: %w", text, err)
	}
	ends, err := r.apart([]*File{starts[0].File}, second, (*resolver).single)
	if start := starts[0]; err != nil && start.Kind == USDT && !strings.Contains(second, ":") {
		// The second of two USDT probes need not repeat its provider.
		ends, err = r.apart([]*File{start.File}, "usdt:"+start.USDT.Provider+":"+second, (*resolver).single)
	}
	if err != nil {
		return fmt.Errorf("the end of %s: %w", text, err)
	}
	if isSilentPythonEntry(starts[0]) {
		r.notes.addf("Python 3.11 reaches function__entry only while usdt:python:line is a SITE too, " +
			"which costs a trap a line and is known to crash 3.11.0; --min 1ns hides its hits.")
	}
	span := &Span{Name: text, File: starts[0].File, EndsAtReturn: ends[0].Return, InFunction: inFunction(starts, ends)}
	if slices.ContainsFunc(r.sites, func(site Site) bool { return site.Span != nil && *site.Span == *span }) {
		return nil
	}
	for i, site := range slices.Concat(starts, ends) {
		site.Span, site.EndsSpan = span, i >= len(starts)
		// Only the calls of a whole function can be told from its siblings' jumps to a fallback.
		site.Approximate, site.Fallback = site.Approximate || site.Fallback, false
		r.sites = append(r.sites, site)
	}
	return nil
}

// isSilentPythonEntry reports the probe on the entries of Python functions in CPython 3.11, which is the only
// version that has both Py_Version and a probe on lines.
func isSilentPythonEntry(site Site) bool {
	if site.Name != "usdt:python:function__entry" {
		return false
	}
	_, hasVersion := site.File.Variable("Py_Version")
	_, noLines := site.File.ListUSDT([]string{"python:line"})
	return hasVersion && noLines == nil
}

// inFunction reports whether the same functions hold both ends of a span, and a call of theirs can run from one to
// the other.
func inFunction(starts, ends []Site) bool {
	eachHasPartner := func(sites, partners []Site) bool {
		for _, site := range sites {
			inSameFunction := func(other Site) bool {
				isOwnPart := other.Func.Name != "" && other.Func.Name == site.Func.Name
				return other.File == site.File && (other.Func.Address == site.Func.Address || isOwnPart)
			}
			if site.Func.Address == 0 || !slices.ContainsFunc(partners, inSameFunction) {
				return false
			}
		}
		return true
	}
	isEntry := func(site Site) bool { return site.Kind == Entry && !site.Return }
	return !starts[0].Return && !slices.ContainsFunc(ends, isEntry) &&
		eachHasPartner(starts, ends) && eachHasPartner(ends, starts)
}

// apart finds a SITE in the first of some files that has it, or else a BINARY:SITE. It does not keep the sites.
func (r *resolver) apart(files []*File, text string, add func(*resolver, *File, string) error) ([]Site, error) {
	find := func(file *File, text string) ([]Site, error) {
		other := &resolver{opts: r.opts, finder: r.finder, indexOf: map[siteKey]int{}, notes: r.notes.clone()}
		if err := add(other, file, text); err != nil {
			return nil, err
		}
		if len(other.sites) == 0 {
			return nil, fmt.Errorf("%s has nothing to probe for %s", file.Path(), text)
		}
		*r.notes = *other.notes
		return other.sites, nil
	}
	var firstErr error
	for _, file := range files {
		sites, err := find(file, text)
		if err == nil {
			return sites, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	file, site, err := r.split(text)
	if err == nil {
		return find(file, site)
	}
	if startsWithBinary(text) && !errors.As(err, new(*SyntaxError)) {
		return nil, err
	}
	return nil, firstErr
}

// startsWithBinary reports whether the first colon of a text can only be that of BINARY:SITE,
// rather than one of a line, a USDT probe, a C++ scope or an ABI tag.
func startsWithBinary(text string) bool {
	syntax, _ := parseSite(text)
	binary, site, found := strings.Cut(text, ":")
	if !found || syntax.form == formLine || binary == "usdt" {
		return false
	}
	return !strings.HasPrefix(site, ":") && !strings.HasSuffix(binary, "[abi")
}
