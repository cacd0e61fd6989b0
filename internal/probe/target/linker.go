package target

import (
	"cmp"
	"debug/elf"
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
)

// CodeAddress is an address in a file.
type CodeAddress struct {
	File    *File
	Address elfsym.Address
}

// SiteHolding returns the entry of the function in which a jump to the address goes on.
// The user did not ask for it, so it is optional.
func (f *File) SiteHolding(address elfsym.Address) (*Site, bool) {
	program, err := f.Code()
	if err != nil {
		return nil, false
	}
	fn, ok := program.Holder(address)
	if !ok {
		return nil, false
	}
	return f.optionalEntry(fn)
}

// SiteStarting is [File.SiteHolding] for an address at which a function of unknown size is known to start.
func (f *File) SiteStarting(address elfsym.Address) (*Site, bool) {
	return f.optionalEntry(elfsym.Symbol{Address: address, Local: true})
}

func (f *File) optionalEntry(fn elfsym.Symbol) (*Site, bool) {
	offset, err := f.Offset(fn.Address)
	name := cmp.Or(fn.Name, fmt.Sprintf("@%v", fn.Address))
	return &Site{File: f, Kind: Entry, Name: name, Func: fn, Address: fn.Address, Offset: offset, Optional: true}, err == nil
}

// Linker predicts to which functions of other files the loader binds a name.
// It knows those files only if there is a process or a command.
type Linker struct {
	set  *Set
	opts Options
	// neighbours are the files that share a process with each file, and exports what each of those offers.
	neighbours map[*File][]*File
	exports    map[*File]map[string][]elfsym.Symbol
}

// Linker returns the set's one Linker, given the options that the set was resolved with.
// The files that it opens close with the set.
func (s *Set) Linker(opts Options) *Linker {
	if s.linker == nil {
		s.linker = &Linker{set: s, opts: opts, neighbours: map[*File][]*File{}, exports: map[*File]map[string][]elfsym.Symbol{}}
	}
	return s.linker
}

// Definitions returns every function of another file that a reference from this one may be bound to.
// Which of several the loader prefers does not matter, as the probes on the others never fire.
func (l *Linker) Definitions(from *File, linkage string) (places []CodeAddress) {
	for _, other := range l.Neighbours(from) {
		if l.exports[other] == nil {
			l.exports[other] = readExports(other.File)
		}
		for _, fn := range l.exports[other][linkage] {
			program, err := other.Code()
			if err != nil {
				break
			}
			for _, address := range program.Definition(fn) {
				places = append(places, CodeAddress{other, address})
			}
		}
	}
	return places
}

// Neighbours returns the other files that are known to share a process with a file.
func (l *Linker) Neighbours(file *File) []*File {
	if _, known := l.neighbours[file]; !known {
		l.neighbours[file] = l.openNeighbours(file)
	}
	return l.neighbours[file]
}

// openNeighbours returns the other files of the traced processes, or those that the command and the file link.
// One that cannot be read is left out, which leaves the calls that go there untimed.
func (l *Linker) openNeighbours(file *File) (neighbours []*File) {
	finder, err := newFinder(l.opts)
	if err != nil {
		return nil
	}
	finder.files = l.set.files // so that a file that is open already stays one File
	add := func(other *File, err error) {
		if err == nil && other != file && other.ELF().Machine == file.ELF().Machine {
			neighbours = withFile(neighbours, other)
		}
	}
	for _, p := range finder.processesWith(file) {
		for _, m := range p.mappings {
			add(finder.openMapping(m))
		}
	}
	if l.opts.Scope.HasCommand() {
		for _, path := range append(finder.linkedBy(l.opts.Scope.Command[0]), finder.linkedBy(file.Path())...) {
			add(finder.openPath(path))
		}
	}
	l.set.files = finder.files
	return neighbours
}

// linkedBy returns the paths of a program or library and of all that it links, as far as they can be found.
func (f *finder) linkedBy(name string) []string {
	path, err := f.host.LookPath(name)
	if err != nil {
		path = name // a library need not be executable
	}
	file, err := elfsym.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	libraries, _ := f.host.Libraries(file)
	return append(libraries, file.Path())
}

// readExports lists by name the functions that a file offers to others, in all their versions.
func readExports(file *elfsym.File) map[string][]elfsym.Symbol {
	exports := map[string][]elfsym.Symbol{}
	symbols, _ := file.ELF().DynamicSymbols()
	for _, s := range symbols {
		if kind, ok := exportedKind(s); ok {
			exports[s.Name] = append(exports[s.Name], elfsym.Symbol{Address: elfsym.Address(s.Value), Size: s.Size, Kind: kind})
		}
	}
	return exports
}

func exportedKind(s elf.Symbol) (elfsym.Kind, bool) {
	if elf.ST_TYPE(s.Info) == elf.STT_GNU_IFUNC {
		return elfsym.IFunc, s.Section != elf.SHN_UNDEF
	}
	return elfsym.Func, s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC
}
