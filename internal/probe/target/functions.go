package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/sorting"
)

// named returns the sites of an exact name, of which found are the symbols.
func (r *resolver) named(file *File, s siteSyntax, found []elfsym.Symbol) ([]Site, error) {
	for _, fn := range found {
		if fn.Kind == elfsym.Cold {
			return nil, diag.Failf("%s is the rarely run part of %s, which is jumped to and never called",
				s.text, fn.Name).
				Hintf("probe the function, or %s+0 to see that part run", fn.Linkage)
		}
	}
	copies, inlineErr := r.inlinedCopies(file, s, found)
	copies = withoutOwnCopies(copies, found)
	if len(found) == 0 && len(copies) == 0 {
		if probes, _ := file.ListUSDT([]string{s.text}); len(probes) > 0 {
			return nil, diag.Failf("%s is a USDT probe, not a function", s.text).Hintf("write %s", USDTName(probes[0]))
		}
		_, err := file.Lookup(s.text)
		if inlineErr != nil {
			err = fmt.Errorf("%w\nInlined copies could not be sought: %w", err, inlineErr)
		}
		return nil, err
	}
	if inlineErr != nil {
		r.notes.addf("Inlined copies of %s may be missed: %v", s.text, inlineErr)
	}
	var short []elfsym.Symbol
	switch {
	case len(copies) == 0 && file.Debug() == nil:
		short = r.inlinedAmong(file, found)
		for _, fn := range short {
			r.notes.under("Go inlined some calls, which are not seen without DWARF (-ldflags=-w or -s)", fn.Name)
		}
		short = append(short, splitFunctions(found)...)
	case len(copies) == 0:
		short = splitFunctions(found)
	case s.isReturn && len(found) == 0:
		return nil, diag.Failf("%s exists only inlined, so it has no return to see", s.text).Hintf("leave out %%return")
	case s.isReturn:
		r.notes.under("Inlined copies have no return, so their calls are not covered", s.text)
		copies, short = nil, slices.Clone(found)
	case len(found) == 0:
		r.notes.under("Only inlined copies exist, which give entries but no returns", s.text)
	default:
		r.notes.under("Inlined copies give entries but no returns", s.text)
	}
	thunks := thunkCopies(file, found, copies)
	sites, err := r.entries(file, s, r.withoutParts(found, len(copies) > 0), false)
	sites = slices.Concat(sites, thunks, copies)
	markShort(sites, short)
	return sites, err
}

func (r *resolver) glob(file *File, s siteSyntax) ([]Site, error) {
	found, err := file.Lookup(s.text)
	skipsInlines := file.Debug() != nil && !r.opts.NoInlines
	if errors.Is(err, elfsym.ErrNotFound) && skipsInlines {
		err = fmt.Errorf("%w\nA glob does not see functions that exist only inlined; name one in full", err)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(fn elfsym.Symbol) bool { return fn.Kind == elfsym.Cold })
	// An IFUNC's name is a better one for its implementations than their own.
	sorting.Stable(found, func(a, b elfsym.Symbol) int { return int(b.Kind) - int(a.Kind) })
	inlined := r.inlinedAmong(file, found)
	for _, fn := range inlined {
		r.notes.under("Functions that also have inlined copies, which are not probed, are approximate", fn.Name)
	}
	short := append(inlined, splitFunctions(found)...)
	sites, err := r.entries(file, s, r.withoutParts(found, false), true)
	markShort(sites, short)
	if err == nil && len(sites) == 0 {
		err = diag.Failf("%s matches only cold parts, or IFUNCs whose implementations are unknown", s.text).
			Hintf("name one to see more")
	}
	if skipsInlines && mayMatchInlined(file, s.text) {
		r.notes.addf("A glob does not cover inlined copies; name a function in full to include them")
	}
	return sites, err
}

// isPart recognises the tail that GCC split off a function.
func isPart(fn elfsym.Symbol) bool { return strings.Contains(fn.Suffix, ".part.") }

// withoutParts drops the .part clones that would count a call twice. GCC splits a
// function into a head, which it likes to inline, and a part that the head calls.
func (r *resolver) withoutParts(found []elfsym.Symbol, headsInlined bool) []elfsym.Symbol {
	if !slices.ContainsFunc(found, isPart) {
		return found
	}
	hasHead := map[string]bool{}
	for _, fn := range found {
		hasHead[fn.Name] = hasHead[fn.Name] || !isPart(fn)
	}
	return slices.DeleteFunc(found, func(fn elfsym.Symbol) bool {
		switch {
		case !isPart(fn):
			return false
		case headsInlined:
			return true
		case hasHead[fn.Name]:
			r.notes.under("A .part clone is left out, as its function calls it; "+
				"callers that inlined the start of that function are not covered", fn.Linkage)
			return true
		}
		r.notes.under("A .part clone is only the rest of a function, so calls that return early are not covered",
			fn.Linkage)
		return false
	})
}

// entries returns the sites at the starts of functions. They are optional if a glob found them.
func (r *resolver) entries(file *File, s siteSyntax, found []elfsym.Symbol, optional bool) ([]Site, error) {
	sites := make([]Site, 0, len(found))
	for _, fn := range withoutForwarders(file, found) {
		site := Site{Kind: Entry, Name: fn.Name, Func: fn, Address: fn.Address, Optional: optional}
		if fn.Hidden { // else two versions would be one row of results
			site.Name += "@" + fn.Version
		}
		if fn.Kind == elfsym.IFunc {
			implementations, err := r.implementations(file, s, site)
			if err != nil && !optional {
				return nil, err
			}
			if err != nil {
				r.notes.under("IFUNCs whose implementations cannot be probed are left out", fn.Name)
			}
			sites = append(sites, implementations...)
			continue
		}
		if fn.Size == 0 && !optional {
			// An assembler's label may lie inside a function, or be a bare second name for one.
			if holder := functionAt(file, fn.Address); holder.Size > 0 && holder.Address == fn.Address {
				site.Func.Size = holder.Size
			} else if holder.Size > 0 && holder.Name != "" {
				site.Kind, site.Func = Inside, holder
			}
		}
		r.noteVariant(s, fn, optional)
		sites = append(sites, site)
	}
	return sites, nil
}

func (r *resolver) noteVariant(s siteSyntax, fn elfsym.Symbol, fromGlob bool) {
	switch {
	case strings.Contains(fn.Suffix, ".isra") || strings.Contains(fn.Suffix, ".constprop"):
		r.notes.under("A compiler's clone may take other arguments than the source says", fn.Linkage)
	case fromGlob:
	case fn.Wrapper:
		r.notes.under("A Go wrapper sees only the calls that need adapting, such as those through an interface",
			fn.Linkage)
	case fn.Hidden && !strings.Contains(s.text, "@"):
		r.notes.under("There is no default version, so only programs linked long ago call", fn.Linkage+"@"+fn.Version)
	}
}

// functionAt returns the function that holds an address: nameless in a stripped file, and zero if unknown.
func functionAt(file *File, address elfsym.Address) elfsym.Symbol {
	fn, ok := file.FunctionAt(address)
	if ok {
		return fn
	}
	if program, err := file.Code(); err == nil {
		fn, _ = program.Unnamed(address)
	}
	return fn
}
