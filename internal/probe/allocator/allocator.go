// Package allocator finds the allocators in a program's files, and places the probes that follow their blocks.
//
// It takes every file that defines such a function. Which of them the loader prefers then does not matter:
// the probes on the others never fire, and a child that runs another program may well use them.
package allocator

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// A definition is one function of an allocator.
type definition struct {
	site      *target.Site
	signature signature
}

// Place returns the probes for the allocators in the files. It fails unless every function can be followed,
// as a missed free would look like a leak.
func Place(files []*target.File, options place.Options) (*place.Placement, error) {
	var found []definition
	for _, file := range files {
		found = append(found, definitionsIn(file)...)
	}
	goProgram := slices.IndexFunc(files, isGo)
	if len(found) == 0 {
		return nil, noAllocator(files, goProgram)
	}
	placement := &place.Placement{}
	if goProgram >= 0 {
		const partly = "%s is a Go program, so only what its C code allocates is seen."
		placement.Notes.Add(diag.Notef(partly, files[goProgram].Path()))
	}
	options.Follow, options.Values = true, compile.Request{Ret: resultType}
	placer := place.NewPlacer(options)
	for _, d := range found {
		probes, err := d.place(placer)
		if err != nil {
			const cannot = "cannot follow the allocator in %s, because of its %s: %w"
			return nil, fmt.Errorf(cannot, d.site.File.Path(), d.site.Name, diag.WithoutHint(err))
		}
		placement.Probes = append(placement.Probes, probes...)
	}
	placement.Probes = placer.FollowTailCalls(placement.Probes)
	return placement, nil
}

func isGo(file *target.File) bool { return file.ELF().Section(".go.buildinfo") != nil }

func noAllocator(files []*target.File, goProgram int) error {
	if goProgram >= 0 {
		return diag.Failf("%s is a Go program, whose heap has no malloc and free to follow", files[goProgram].Path()).
			Hintf("use Go's own heap profile")
	}
	return diag.Failf("there is no malloc to follow in %s or its libraries", files[0].Path()).
		Hintf("a static program needs its symbols or --debug-dir, and --allocator names a file that is loaded later")
}

// forwardsToMalloc reports the C++ libraries. Their new and delete only call malloc and free, so probes on them
// would double the cost and tell nothing.
func forwardsToMalloc(file *target.File) bool {
	soname := file.Soname()
	return strings.HasPrefix(soname, "libstdc++.") || strings.HasPrefix(soname, "libc++")
}

func definitionsIn(file *target.File) (found []definition) {
	if forwardsToMalloc(file) {
		return nil
	}
	isProgram := file.IsProgram()
	taken := map[elfsym.Address]bool{}
	for _, fn := range family() {
		symbols, _ := file.Named(fn.linkage) // a file without symbols defines nothing
		for _, symbol := range symbols {
			// A library's private function may only share the name, but a static link hides real ones.
			isPrivate := symbol.Local && !isProgram
			if symbol.Linkage != fn.linkage || symbol.Kind != elfsym.Func || isPrivate || taken[symbol.Address] {
				continue
			}
			offset, err := file.Offset(symbol.Address)
			if err != nil {
				continue
			}
			taken[symbol.Address] = true
			site := &target.Site{
				File: file, Kind: target.Entry, Name: symbol.Name, Func: symbol, Address: symbol.Address, Offset: offset,
			}
			found = append(found, definition{site, fn.signature})
		}
	}
	return found
}

// resultType suits every result: an errno is in the low half of the register.
const resultType = "ptr"

// place follows a call that allocates to its return. For a free, the entry is enough.
func (d definition) place(placer *place.Placer) ([]place.Probe, error) {
	if slices.Equal(d.signature, frees) {
		return placer.Point(d.site, d.signature.args())
	}
	probes, err := placer.Call(d.site, d.signature.args())
	if err != nil || !slices.Contains(d.signature, model.HeapOut) {
		return probes, err
	}
	stores, err := d.placeStores(placer)
	return append(probes, stores...), err
}

// placeStores serves posix_memalign, which stores its block through a pointer that is gone by the time it returns.
// Each instruction that could be that store is probed, and the addresses tell at run time which one is.
func (d definition) placeStores(placer *place.Placer) (probes []place.Probe, err error) {
	file := d.site.File
	machine, err := arch.For(file.ELF())
	if err != nil {
		return nil, err
	}
	program, err := file.Code()
	if err != nil {
		return nil, err
	}
	stores, err := program.PointerStores(d.site.Func)
	if err != nil {
		return nil, err
	}
	for _, store := range stores {
		to, _ := machine.Register(store.To) // a decoder knows only registers that have names
		stored, _ := machine.Register(store.Value)
		if to == machine.SP || stored == machine.SP {
			continue
		}
		site := *d.site
		site.Kind, site.Address, site.Literal = target.Inside, store.Address, true
		site.Offset, err = file.Offset(store.Address)
		if err != nil {
			return nil, err
		}
		args := []string{model.HeapTo + "=" + to + ":ptr", model.HeapStored + "=" + stored + ":ptr"}
		placed, err := placer.Point(&site, args)
		if err != nil {
			return nil, err
		}
		probes = append(probes, placed...)
	}
	return probes, nil
}

// Describe names the allocators of a run on a heap, for the line that starts it.
func Describe(table *model.Table) string {
	var names []string
	for _, fn := range table.Funcs {
		if name := filepath.Base(fn.Path); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return "allocations by " + strings.Join(names, " and ")
}
