package elfsym

import (
	"cmp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/internal/text/glob"
)

// Lookup returns the functions that pattern stands for: those of [File.Named]
// or, if there are none, those of [File.Matching]. When there are none at all,
// the error wraps [ErrNotFound] and says what would help.
func (f *File) Lookup(pattern string) ([]Symbol, error) {
	found, err := f.Named(pattern)
	if err == nil && len(found) == 0 && glob.Is(pattern) {
		found, err = f.Matching(pattern)
	}
	if err == nil && len(found) == 0 {
		err = f.notFound(pattern)
	}
	return found, err
}

// Named returns the functions that a name covers, if any: every namesake,
// overload, instantiation and compiler clone, the originals first.
//
// The name may be mangled or not, and may leave out parameters, type arguments
// and hashes. It means the default version unless it ends in @VERSION. Cold
// parts, and Go wrappers of a function that is itself returned, are left out
// unless the name has their suffix.
func (f *File) Named(name string) ([]Symbol, error) {
	found, err := f.run(exactQuery(name))
	sorting.Stable(found, func(a, b Symbol) int { return cmp.Compare(min(len(a.Suffix), 1), min(len(b.Suffix), 1)) })
	return found, err
}

// Matching returns, by address, the functions that have a name matching the
// glob, if any. The rules of [File.Named] apply to each name.
// A glob's wildcards are *, ? and [...]; the star of a pointer type, as in main.(*T).M or f(char*), is not one.
func (f *File) Matching(pattern string) ([]Symbol, error) {
	q, err := globQuery(pattern)
	if err != nil {
		return nil, err
	}
	return f.run(q)
}

// Functions returns every function, version, wrapper and cold part, by address.
// Each alias has its own element, and the best name for an address comes first.
func (f *File) Functions() ([]Symbol, error) {
	return f.collect(nil, roleFunctions, func(Symbol) bool { return true })
}

// Variable returns the variable with the given linkage name, unless there are several or none.
func (f *File) Variable(name string) (Symbol, bool) {
	found, _ := f.collect([]string{name}, roleObject, func(s Symbol) bool { return s.Linkage == name && !s.Hidden })
	if len(found) != 1 {
		return Symbol{}, false
	}
	return found[0], true
}

func (f *File) run(q query) ([]Symbol, error) {
	found, err := f.collect(q.words, q.roles, func(s Symbol) bool {
		return (s.Kind != Cold || q.cold) && (q.version == nil || q.version(s)) && q.matches(s)
	})
	if q.version == nil {
		found = dropShadowed(found, func(s Symbol) bool { return s.Hidden }, Symbol.stem)
	}
	// A call through a wrapper reaches the function too, and must count once.
	isWrapper := func(s Symbol) bool { return s.Wrapper }
	genericName := func(s Symbol) string { return withoutGroups(s.Name, '[', ']') }
	return dropShadowed(found, isWrapper, genericName), err
}

// dropShadowed removes each lesser symbol that shares its key with one that is not lesser.
func dropShadowed(symbols []Symbol, lesser func(Symbol) bool, key func(Symbol) string) []Symbol {
	shadowed := map[string]bool{}
	for _, s := range symbols {
		if lesser(s) {
			shadowed[key(s)] = false
		}
	}
	if len(shadowed) == 0 {
		return symbols
	}
	for _, s := range symbols {
		if _, ok := shadowed[key(s)]; ok && !lesser(s) {
			shadowed[key(s)] = true
		}
	}
	return slices.DeleteFunc(symbols, func(s Symbol) bool { return lesser(s) && shadowed[key(s)] })
}

// collect returns the symbols that hold the words and pass keep, by address and without repeats.
func (f *File) collect(words []string, roles role, keep func(Symbol) bool) ([]Symbol, error) {
	tables, err := f.tables()
	if err != nil {
		return nil, err
	}
	var found []Symbol
	for _, t := range tables {
		err := t.search(words, roles, func(e entry, name []byte) {
			if s := f.symbol(t, e, string(name)); !isMarker(s) && keep(s) {
				if len(found) == cap(found) {
					found = slices.Grow(found, len(found)) // append's gentler growth copies a large result many times
				}
				found = append(found, s)
			}
		})
		if err != nil {
			return nil, f.corrupt(err)
		}
	}
	sorting.Sort(found, func(a, b Symbol) int {
		if a.Address != b.Address {
			return cmp.Compare(a.Address, b.Address)
		}
		return compareAliases(a, b)
	})
	found = slices.CompactFunc(found, func(a, b Symbol) bool {
		return a.Address == b.Address && a.Linkage == b.Linkage &&
			(a.Version == b.Version || a.Version == "" || b.Version == "")
	})
	for i := range found {
		found[i] = found[i].named()
	}
	return found, nil
}

// isMarker reports whether the Go linker made s to mark a place, though it is typed as a function.
func isMarker(s Symbol) bool {
	switch s.Linkage {
	case "runtime.text", "runtime.etext", "go:textfipsstart", "go:textfipsend", "go:buildid", "go.buildid":
		return true
	}
	return false
}

// compareAliases orders the names of one address, best known first: open, open64, __open.
func compareAliases(a, b Symbol) int {
	underscores := func(s Symbol) int { return len(s.Linkage) - len(strings.TrimLeft(s.Linkage, "_")) }
	return cmp.Or(
		falseFirst(a.Size == 0, b.Size == 0),
		cmp.Compare(underscores(a), underscores(b)),
		cmp.Compare(len(a.Linkage), len(b.Linkage)),
		cmp.Compare(a.Linkage, b.Linkage),
		falseFirst(a.Hidden, b.Hidden),
		cmp.Compare(b.Version, a.Version),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
