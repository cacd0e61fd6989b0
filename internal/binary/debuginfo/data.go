// Package debuginfo answers questions about source code from DWARF: which variables
// exist at an address and where they are, where a function was inlined, and where a line starts.
// It decodes only the units that a question needs.
package debuginfo

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// maxNesting bounds every chain of references and every recursion, which damage could make endless.
const maxNesting = 200

// Data is the DWARF of one program or library. Its methods may be called concurrently.
type Data struct {
	// async is what asyncFunctions returns, once it has looked.
	async map[string]bool

	program *elfsym.File
	arch    *arch.Arch

	mu sync.Mutex
	// main holds the units of the program. shared holds what dwz moved out of them, and may be nil.
	main, shared *file
	load         func() error
	spans        []unitSpan
	types        map[reference]*Type
	// packages are the .dwp files that were sought, by path.
	packages map[string]*splitPackage
	frames   func() []*cfi.Table
	// goConstants holds those of each Go package that was asked about, by type.
	goConstants map[string]map[string][]Label
	// vtables is what RustVtables returns, once it has looked.
	vtables *VtableNames
}

// New prepares to read the DWARF of f. It returns nil, and no error, if there is none.
// Nothing is decoded until a question is asked.
func New(f *elfsym.File) (*Data, error) {
	if f.Debug() == nil {
		return nil, nil
	}
	machine, err := arch.For(f.ELF())
	if err != nil {
		return nil, err
	}
	d := &Data{program: f, arch: machine, main: newFile(f.Debug()), types: map[reference]*Type{}}
	d.packages = map[string]*splitPackage{}
	d.load = sync.OnceValue(d.open)
	d.frames = sync.OnceValue(d.frameTables)
	d.goConstants = map[string]map[string][]Label{}
	return d, nil
}

func (d *Data) open() error {
	if err := d.main.open(); err != nil {
		return err
	}
	shared, err := openShared(d.main, d.program.DebugPath())
	d.shared, d.main.shared = shared, shared
	return err
}

// failure abandons a question from any depth. Only [attempt] recovers it.
type failure struct{ error }

func must[T any](v T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return v
}

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// ask is the boundary of the package. The DWARF libraries panic on some malformed
// input, and a mapped file faults if it shrinks: both become errors here.
func (d *Data) ask(question func() error) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	abandoned := attempt(func() {
		if err := d.load(); err != nil {
			panic(failure{err})
		}
		err = question()
	})
	if abandoned != nil {
		return d.unreadable(abandoned)
	}
	return err
}

// attempt returns the reason for which work was abandoned, or nil.
func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			err = fmt.Errorf("it is malformed (%v)", cause)
		}
	}()
	work()
	return nil
}

func (d *Data) unreadable(cause error) error {
	if errors.As(cause, new(dwarf.DecodeError)) {
		cause = fmt.Errorf("it is malformed (%w)", cause)
	}
	return fmt.Errorf("cannot read the DWARF in %s: %w", d.program.DebugPath(), cause)
}

// isCode tells real addresses from those that the linker left in the entries of discarded functions.
func (d *Data) isCode(address uint64) bool {
	_, err := d.program.Segment(elfsym.Address(address))
	return address != 0 && err == nil
}
