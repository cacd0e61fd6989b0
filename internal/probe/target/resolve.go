package target

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/text/glob"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

type resolver struct {
	Options
	finder *finder
	sites  []Site
	placed map[siteKey]int
	notes  notes
}

// siteKey is equal for two sites that would report the same thing twice.
type siteKey struct {
	file     *File
	offset   elfsym.Offset
	isReturn bool
	// point tells apart lines, inlined functions and USDT probes, which can share an instruction and still be different events.
	point string
}

// site adds the sites of one SITE.
func (r *resolver) site(file *File, text string) error {
	s, err := parseSite(text)
	if s.text == "" {
		return err
	}
	var sites []Site
	named, namedErr := file.Named(s.text)
	switch {
	case len(named) > 0:
		sites, err = r.named(file, s, named)
	case err != nil:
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
	case s.isGlob():
		sites, err = r.glob(file, s)
	default:
		sites, err = r.named(file, s, nil)
	}
	if err != nil {
		return err
	}
	return r.add(file, s, sites)
}

func (r *resolver) add(file *File, s spec, sites []Site) (err error) {
	var places []string
	own := map[siteKey]bool{}
	for _, site := range sites {
		site.File, site.Return = file, s.isReturn
		if site.Offset, err = file.Offset(site.Address); err != nil {
			return fmt.Errorf("%s: %w", s.text, err)
		}
		r.markFolded(&site)
		key := siteKey{file: file, offset: site.Offset, isReturn: site.Return}
		if site.Kind != Entry && site.Kind != Inside {
			key.point = site.Name
		}
		if !own[key] {
			own[key] = true
			if places = append(places, ""); len(places) <= maxListed {
				places[len(places)-1] = describe(site)
			}
		}
		r.place(key, site)
	}
	// That a pattern has several matches is no news.
	if len(places) > 1 && slices.ContainsFunc(sites, func(site Site) bool { return !site.Optional || site.Kind == Inlined }) {
		r.notes.addf("There are %d sites for %s: %s", len(places), s.text, listSome(places))
	}
	return nil
}

// place keeps one site for a key, under the first name that was not a glob's.
func (r *resolver) place(key siteKey, site Site) {
	i, taken := r.placed[key]
	if !taken {
		r.placed[key] = len(r.sites)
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

func literal(file *File, s spec) ([]Site, error) {
	address := elfsym.Address(s.number)
	if s.form == formOffset {
		var err error
		if address, err = file.Address(elfsym.Offset(s.number)); err != nil {
			if _, addressErr := file.Offset(elfsym.Address(s.number)); addressErr == nil {
				err = fmt.Errorf("%w; if it is an address, write @%s", err, s.text)
			}
			return nil, err
		}
	} else if _, err := file.Offset(address); err != nil {
		return nil, fmt.Errorf("%w; give the address that the file states, as nm does, not one from a running process", err)
	}
	fn := functionAt(file, address)
	if fn.Thumb {
		address &^= 1 // as nm and function pointers have it
	}
	return literalSite(s, fn, address)
}

func namePlus(file *File, s spec) ([]Site, error) {
	found, err := file.Named(s.name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		if s.isGlob() {
			return nil, syntaxf("%s adds a distance to a glob; name one function", s.text)
		}
		_, err := file.Lookup(s.name)
		return nil, err
	}
	if exact := slices.DeleteFunc(slices.Clone(found), func(fn elfsym.Symbol) bool { return fn.Linkage != s.name }); len(exact) > 0 {
		found = exact
	}
	found = slices.CompactFunc(found, func(a, b elfsym.Symbol) bool { return a.Address == b.Address })
	fn := found[0]
	// Disassemblers count from the symbol's value, which on ppc64le comes before its local entry.
	start, size := fn.Address-elfsym.Address(fn.LocalEntry), fn.Size+uint64(fn.LocalEntry)
	switch {
	case len(found) > 1:
		var choices []string
		for _, fn := range found {
			choices = append(choices, fmt.Sprintf("%s at @%v", fn.Linkage, fn.Address))
		}
		return nil, fmt.Errorf("%s is ambiguous, as %s is %d functions (%s); give one's linkage name, or an address", s.text, s.name, len(found), listSome(choices))
	case fn.Kind == elfsym.IFunc:
		return nil, fmt.Errorf("%s is an IFUNC, so %s lies in its resolver, which calls do not reach; give an offset in one of the implementations that `uprobe offset` shows", s.name, s.text)
	case fn.Size > 0 && s.number >= size:
		return nil, fmt.Errorf("%s is past the end of %s, which is %#x bytes long", s.text, s.name, size)
	}
	return literalSite(s, fn, start+elfsym.Address(s.number))
}

func literalSite(s spec, fn elfsym.Symbol, address elfsym.Address) ([]Site, error) {
	site := Site{Kind: Inside, Name: s.text, Func: fn, Address: address, Literal: true}
	known := fn.Name != "" || fn.Size > 0
	if known && address == fn.Address && fn.Kind != elfsym.Cold {
		site.Kind = Entry
	}
	switch {
	case s.isReturn && known && site.Kind != Entry:
		return nil, fmt.Errorf("%s is not the start of a function, so it has no %%return", s.text)
	case fn.Name == "":
	case site.Kind == Entry:
		site.Name = fn.Name
	default:
		site.Name = fmt.Sprintf("%s%s+%#x", fn.Name, fn.Suffix, uint64(address-fn.Address)+uint64(fn.LocalEntry))
	}
	return []Site{site}, nil
}

func (r *resolver) usdt(file *File, s spec) ([]Site, error) {
	probes, damage := file.USDT()
	if len(probes) == 0 && damage == nil {
		return nil, fmt.Errorf("%s has no USDT probes; they may be in a library that it loads", file.Path())
	}
	var sites []Site
	var names []string
	for i, probe := range probes {
		name := USDTName(probe)
		names = append(names, name)
		if matchUSDT(s.provider, s.name, probe) {
			sites = append(sites, Site{
				Kind: USDT, Name: name, Func: functionAt(file, probe.Address), Address: probe.Address,
				USDT: &probes[i], Optional: glob.Is(s.text),
			})
		}
	}
	if damage != nil && sites == nil {
		return nil, damage
	}
	if damage != nil && glob.Is(s.text) {
		r.notes.addf("%s may match more: %v", s.text, damage)
	}
	if sites == nil {
		hint := suggest.Hint(suggest.Nearest(s.text, slices.Values(names)))
		if hint == "" {
			hint = "; `uprobe symbols --usdt` lists those it has"
		}
		return nil, fmt.Errorf("%s has no probe %s%s", file.Path(), s.text, hint)
	}
	return sites, nil
}
