package flow

import (
	"maps"
	"regexp"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

const (
	// resumeUnwinding is what a function calls last when an exception passes through it.
	resumeUnwinding = "_Unwind_Resume"
	// maxSweptForThrows bounds the code that is searched for throws, as the search delays the start of a run.
	maxSweptForThrows = 16 << 20
	// rustHandlers matches the handlers of catch_unwind in unoptimised code, which makes its calls through a register.
	rustHandlers = "std::panicking::*::do_catch*"
)

var (
	throwers = []string{
		"__cxa_throw", "__cxa_rethrow",
		"_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE", "_ZSt17rethrow_exceptionSt13exception_ptr",
	}
	// libraryThrower matches the functions with which the standard library's inline code throws, as vector::at does.
	libraryThrower = regexp.MustCompile(`^(_ZSt\d+__throw_|__cxa_bad_|__cxa_throw_bad_)`)
	// rustCatchers are the names, in one release or another, of what catch_unwind calls when it has stopped a panic.
	rustCatchers = []string{"std::panicking::catch_unwind::cleanup", "std::panicking::try::cleanup"}
)

func isRustCatcher(name string) bool { return slices.Contains(rustCatchers, name) }

// Exceptions are the places in a file where exceptions start and stop. Each has to be checked before it is probed.
type Exceptions struct {
	// Throws are the calls that start a C++ exception, and LibraryThrows those that have the standard library do so.
	Throws, LibraryThrows []elfsym.Address
	// Catches are the instructions after the first call of each handler, in C++ or Rust.
	Catches []elfsym.Address
	// Cleanups are the calls with which a function passes an exception on, after running its destructors.
	Cleanups []elfsym.Address
}

func (e *Exceptions) add(call insn.Inst, callee string) {
	switch at := elfsym.Address(call.Address); {
	case callee == "":
	case callee == resumeUnwinding:
		e.Cleanups = append(e.Cleanups, at)
	case callee == beginCatch, isRustCatcher(callee):
		e.Catches = append(e.Catches, elfsym.Address(call.End()))
	case slices.Contains(throwers, callee):
		e.Throws = append(e.Throws, at)
	case libraryThrower.MatchString(callee):
		e.LibraryThrows = append(e.LibraryThrows, at)
	}
}

// Exceptions sweeps over all the file's code, unless there is too much of it. It leaves out the cleanups.
func (p *Program) Exceptions() (found Exceptions) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return found
	}
	names := p.findExceptionCallees()
	if len(names) == 0 {
		return found
	}
	for _, s := range p.codeSections() {
		if s.Size > maxSweptForThrows {
			return Exceptions{}
		}
		p.eachCall(p.image.bytes(s.Addr, s.Size), s.Addr, func(call insn.Inst, through uint64) {
			found.add(call, names[through])
		})
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(names)), isRustCatcher) {
		handlers, _ := p.file.Matching(rustHandlers) // a corrupt table was reported when the sites were looked up
		for _, fn := range handlers {
			found.Catches = append(found.Catches, fn.Address)
		}
	}
	return found
}

// findExceptionCallees names the addresses and slots of the functions that throw and catch.
// A library thrower that the file defines is left out, as its own call of a thrower is found.
func (p *Program) findExceptionCallees() map[uint64]string {
	wanted := slices.Concat(throwers, rustCatchers, []string{beginCatch})
	defined := map[uint64]string{}
	for _, name := range wanted {
		functions, _ := p.file.Named(name) // a corrupt table was reported when the sites were looked up
		for _, fn := range functions {
			defined[uint64(fn.Address)] = name
		}
	}
	names := maps.Clone(defined)
	for slot, link := range p.links() {
		name, address := p.boundAt(slot)
		if link.symbol == 0 { // Rust calls even its own library through a slot
			address = link.addend
		}
		switch {
		case defined[address] != "":
			names[slot] = defined[address]
		case slices.Contains(wanted, name), address == 0 && libraryThrower.MatchString(name):
			names[slot] = name
		}
	}
	return names
}

// ExceptionsIn finds the places in one function, including its cold parts.
func (p *Program) ExceptionsIn(fn elfsym.Symbol) (found Exceptions) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return found
	}
	f := p.analyse(p.regionOf(fn))
	for b, i := range f.instructions() {
		to, _ := p.leadsTo(f, b, i)
		if to.tail {
			continue
		}
		name := to.bound
		if r := p.regionAt(to.address); r != nil {
			name = r.symbol.Linkage
		}
		if to.address == 0 || !libraryThrower.MatchString(name) {
			found.add(b.insts[i], name)
		}
	}
	return found
}

// ImportsThrower reports a file that has a library throw C++ exceptions for it.
func ImportsThrower(file *elfsym.File) bool {
	return firstImported(file, throwers) != "" || slices.ContainsFunc(file.Imports(), libraryThrower.MatchString)
}
