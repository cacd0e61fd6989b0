package elfsym

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"sync"
)

type table struct{ symbols []Symbol }

type addressIndex struct {
	once sync.Once
	all  []Symbol
	err  error
}

func (f *File) loadTables() ([]*table, error) {
	var t table
	dynamic, _ := f.elf.DynamicSymbols()
	static, _ := f.elf.Symbols()
	type key struct {
		name string
		at   uint64
	}
	seen := map[key]bool{}
	for _, s := range append(dynamic, static...) {
		name, _, _ := strings.Cut(s.Name, "@")
		if s.Section == elf.SHN_UNDEF || seen[key{name, s.Value}] {
			continue
		}
		seen[key{name, s.Value}] = true
		sym := Symbol{Name: name, Linkage: name, Version: s.Version, Address: Address(s.Value), Size: s.Size, Hidden: s.HasVersion && s.VersionIndex.IsHidden()}
		switch elf.ST_TYPE(s.Info) {
		case elf.STT_FUNC:
			if strings.Contains(name, ".cold") {
				sym.Kind = Cold
			}
		case elf.STT_GNU_IFUNC:
			sym.Kind = IFunc
		case elf.STT_OBJECT:
			sym.Kind = Object
		default:
			continue
		}
		t.symbols = append(t.symbols, sym)
	}
	return []*table{&t}, nil
}

// Functions returns every function and cold part, by address. Aliases each have an element.
func (f *File) Functions() ([]Symbol, error) {
	f.index.once.Do(func() {
		tables, err := f.tables()
		f.index.err = err
		for _, s := range tables[0].symbols {
			if s.Kind != Object && f.isCode(s.Address) {
				f.index.all = append(f.index.all, s)
			}
		}
		slices.SortStableFunc(f.index.all, func(a, b Symbol) int { return int(int64(a.Address - b.Address)) })
	})
	return f.index.all, f.index.err
}

// Lookup returns the functions that a name covers, by address.
func (f *File) Lookup(pattern string) ([]Symbol, error) {
	all, err := f.Functions()
	var found []Symbol
	for _, s := range all {
		if s.Linkage == pattern && !s.Hidden {
			found = append(found, s)
		}
	}
	if err == nil && found == nil {
		err = fmt.Errorf("%s has no function %s", f.name, pattern)
	}
	return found, err
}

// FunctionAt returns the function or cold part that holds the address.
func (f *File) FunctionAt(a Address) (Symbol, bool) {
	all, _ := f.Functions()
	for _, s := range all {
		if s.Address == a || s.Address < a && uint64(a-s.Address) < s.Size {
			return s, true
		}
	}
	return Symbol{}, false
}

// ColdParts returns the parts that the compiler moved out of fn.
func (f *File) ColdParts(fn Symbol) []Symbol {
	parts, _ := f.Lookup(fn.Linkage + ".cold")
	return parts
}

// Variable returns the variable with the given linkage name.
func (f *File) Variable(name string) (Symbol, bool) {
	tables, _ := f.tables()
	for _, s := range tables[0].symbols {
		if s.Kind == Object && s.Linkage == name {
			return s, true
		}
	}
	return Symbol{}, false
}

// Imports returns the names that the file takes from other files.
func (f *File) Imports() []string {
	var names []string
	dynamic, _ := f.elf.DynamicSymbols()
	for _, s := range dynamic {
		if s.Section == elf.SHN_UNDEF && s.Name != "" {
			names = append(names, s.Name)
		}
	}
	return names
}

// Needed returns the names of the libraries that the file links directly.
func (f *File) Needed() []string {
	names, _ := f.elf.ImportedLibraries()
	return names
}
