package target

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
)

// resolver gathers the sites of one command.
type resolver struct {
	opts   Options
	finder *finder
	sites  []Site
	// indexOf says where in sites the site with a key is.
	indexOf map[siteKey]int
	notes   *notes
}

// siteKey is equal for two sites that would report the same thing twice.
type siteKey struct {
	file     *File
	offset   elfsym.Offset
	isReturn bool
	// point tells apart lines, inlined functions and USDT probes, which can share an instruction and still be
	// different events.
	point string
}

func newResolver(opts Options) (*resolver, error) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, err
	}
	return &resolver{opts: opts, finder: finder, notes: finder.notes, indexOf: map[siteKey]int{}}, nil
}

// set returns what has been found so far. Closing it closes the resolver's files.
func (r *resolver) set() *Set {
	return &Set{Sites: r.sites, Notes: r.notes.diagnostics(), files: r.finder.files}
}

// siteInAny adds the sites of one SITE in each of the files that has it, and fails if none has.
func (r *resolver) siteInAny(files []*File, text string) error {
	if len(files) == 1 {
		return r.site(files[0], text)
	}
	syntax, _ := parseSite(text) // a mistake shows at each file
	var absences []error
	for _, file := range files {
		err := r.site(file, text)
		switch {
		case err == nil:
		case errors.Is(err, elfsym.ErrNotFound), syntax.form != formName && !errors.As(err, new(*SyntaxError)):
			absences = append(absences, err)
		default:
			return err
		}
	}
	if len(absences) == len(files) {
		return noFilef("there is no %s in any of %s", text, listSome(describeFiles(files)))
	}
	return nil
}

// single adds the sites of one SITE that is no span.
func (r *resolver) single(file *File, text string) error {
	s, err := parseSite(text)
	if s.text == "" {
		return err
	}
	var sites []Site
	named, namedErr := file.Named(s.text)
	switch {
	case len(named) > 0: // a function's exact name comes before any other reading
		sites, err = r.named(file, s, named)
	case err != nil: // a mistake in the syntax
	case s.form == formOffset || s.form == formAddress:
		sites, err = literal(file, s)
	case s.form == formUSDT:
		sites, err = r.usdt(file, s)
	case namedErr != nil:
		err = namedErr
	case s.form == formLine:
		sites, err = r.line(file, s)
	case s.form == formNamePlus:
		sites, err = namePlus(file, s)
	default:
		sites, err = r.functions(file, s)
	}
	if err != nil {
		return err
	}
	return r.add(file, s, sites)
}

// add completes the sites that one SITE came to, and keeps them.
func (r *resolver) add(file *File, s siteSyntax, sites []Site) error {
	// descriptions has an element for each distinct site. Only those that a note would list are filled in.
	var descriptions []string
	seen := map[siteKey]bool{}
	for _, site := range sites {
		offset, err := file.Offset(site.Address)
		if err != nil {
			return fmt.Errorf("%s: %w", s.text, err)
		}
		site.File, site.Offset, site.Return = file, offset, s.isReturn
		r.markFolded(&site)
		key := keyOf(site)
		if !seen[key] {
			seen[key] = true
			description := ""
			if len(descriptions) < maxListed {
				description = describe(site)
			}
			descriptions = append(descriptions, description)
		}
		r.keep(key, site)
	}
	// That a pattern has several matches is no news.
	namedExactly := slices.ContainsFunc(sites, func(site Site) bool { return !site.Optional || site.Kind == Inlined })
	if len(descriptions) > 1 && namedExactly {
		r.notes.addf("There are %d sites for %s: %s", len(descriptions), s.text, listSome(descriptions))
	}
	return nil
}

func keyOf(site Site) siteKey {
	key := siteKey{file: site.File, offset: site.Offset, isReturn: site.Return}
	if site.Kind != Entry && site.Kind != Inside {
		key.point = site.Name
	}
	return key
}

// keep keeps one site for a key, under the first name that was not a glob's.
func (r *resolver) keep(key siteKey, site Site) {
	i, taken := r.indexOf[key]
	if !taken {
		r.indexOf[key] = len(r.sites)
		r.sites = append(r.sites, site)
		return
	}
	kept := &r.sites[i]
	if kept.Optional && !site.Optional {
		*kept, site = site, *kept
	}
	kept.Literal = kept.Literal || site.Literal
	if kept.Name != site.Name {
		r.notes.under("Names for the same code are probed once", site.Name+" is shown as "+kept.Name)
	}
}

func describe(site Site) string {
	what := site.Name
	switch {
	case site.Kind == Inlined:
		what = "inlined in " + site.Inline.Caller
	case site.Func.Name != "":
		what = site.Func.Name + site.Func.Suffix
	}
	return fmt.Sprintf("%s at %v", what, site.Offset)
}
