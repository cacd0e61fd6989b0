package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// within adds the sites of [Options.Within]. A SITE without a BINARY is sought in the files of the other sites.
func (r *resolver) within() error {
	text := r.opts.Within
	if text == "" {
		return nil
	}
	var files []*File
	for _, site := range r.sites {
		if !slices.Contains(files, site.File) {
			files = append(files, site.File)
		}
	}
	sites, err := r.apart(files, text, (*resolver).site)
	if errors.Is(err, elfsym.ErrNotFound) && !strings.Contains(text, ":") {
		return fmt.Errorf("--within: %w\nIf it is in another file, write --within BINARY:%s", err, text)
	}
	if err != nil {
		return fmt.Errorf("--within: %w", err)
	}
	isInlined := func(site Site) bool { return site.Span == nil && site.Kind == Inlined }
	if slices.ContainsFunc(sites, isInlined) {
		r.notes.addf("Inlined copies of %s have no end to see, so the hits inside those are left out.", text)
	}
	sites = slices.DeleteFunc(sites, isInlined)
	if len(sites) == 0 {
		return diag.Failf("--within %s: it exists only inlined, with no end to see", text).
			Hintf("name its caller, or a span of lines such as file.c:10..file.c:20")
	}
	for _, site := range sites {
		if site.Span == nil && (site.Kind != Entry || site.Return) {
			return syntaxf("--within takes a function or a span A..B, and %s is only a point", text)
		}
		site.Within, site.Hidden = true, true
		r.sites = append(r.sites, site)
	}
	return nil
}

// ShareWithin is for a run that follows calls. Where a function is both traced and named by [Options.Within],
// it leaves one site to serve for both, as a call can only be followed once.
func (s *Set) ShareWithin() {
	enclosing := map[siteKey]bool{}
	for _, site := range s.Sites {
		if site.Hidden && site.Span == nil {
			enclosing[keyOf(site)] = true
		}
	}
	shared := map[siteKey]bool{}
	for i := range s.Sites {
		site := &s.Sites[i]
		if key := keyOf(*site); enclosing[key] && !site.Hidden && site.Span == nil && site.Kind == Entry {
			site.Within, shared[key] = true, true
		}
	}
	s.Sites = slices.DeleteFunc(s.Sites, func(site Site) bool {
		return site.Hidden && site.Span == nil && shared[keyOf(site)]
	})
}
