// Package flow decides where in a file's machine code a probe is safe, and what a hit there means.
// It never runs the code. What it cannot prove, it refuses or leaves where it is.
package flow

import (
	"debug/elf"
	"errors"
	"fmt"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/cfi"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// ErrUncheckable matches an error which says that a place could be proved neither safe nor unsafe.
var ErrUncheckable = errors.New("the place cannot be checked")

type uncheckable struct{ message string }

func (e uncheckable) Error() string      { return e.message }
func (uncheckable) Is(target error) bool { return target == ErrUncheckable }

func uncheckablef(format string, args ...any) error {
	return uncheckable{fmt.Sprintf(format, args...)}
}

// Program is the code of one file. It reads only what a question needs. Its methods may be called concurrently.
type Program struct {
	file *elfsym.File
	arch *arch.Arch
	// decoder is nil on a machine whose instructions are not decoded.
	decoder          insn.Decoder
	sp, framePointer insn.Register
	// got is what 32-bit x86 code adds its offsets to, or 0.
	got uint64

	mu    sync.Mutex
	image image
	// shadowStacks says that the code may run with a shadow stack.
	shadowStacks bool

	frames        func() *cfi.Table
	links         func() map[uint64]link
	relocatedCode func() (map[uint64]bool, error)
	// symbols lists every function by address.
	symbols          func() []elfsym.Symbol
	criticalSections func() [][2]uint64

	regions   map[uint64]*region
	functions map[[2]uint64]*function
	// decoded counts the instructions that functions holds.
	decoded  int
	scratch  []insn.Inst
	farJumps map[uint64][]jump
	outgoing map[uint64]*outgoing
	// implementations holds the starts of functions that have no symbol but that an IFUNC names.
	implementations map[uint64]bool
	dynamicSymbols  map[uint32]elfsym.Symbol
}

// New prepares to answer questions about file, which must stay open.
func New(file *elfsym.File) (*Program, error) {
	headers := file.ELF()
	machine, err := arch.For(headers)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	p := &Program{
		file: file, arch: machine, image: image{file: file},
		got: globalOffsetTable(file), dynamicSymbols: map[uint32]elfsym.Symbol{},
		regions: map[uint64]*region{}, functions: map[[2]uint64]*function{}, farJumps: map[uint64][]jump{},
		outgoing: map[uint64]*outgoing{}, implementations: map[uint64]bool{},
	}
	p.decoder = insn.For(machine.Name, insn.Addressing{Fixed: headers.Type == elf.ET_EXEC, GOT: p.got})
	p.sp, p.framePointer = p.register(machine.SP), p.register(machine.FramePointer)
	p.frames = sync.OnceValue(func() *cfi.Table { return cfi.EHFrame(headers, p.image.bytes) })
	p.links = sync.OnceValue(p.readLinks)
	p.relocatedCode = sync.OnceValues(p.readRelocatedCode)
	p.criticalSections = sync.OnceValue(p.readCriticalSections)
	p.symbols = sync.OnceValue(func() []elfsym.Symbol {
		symbols, _ := file.Functions() // a corrupt table was reported when the name was looked up
		return symbols
	})
	return p, nil
}

// SetShadowStacks says whether the code may run with a shadow stack. If so, no probe goes on a call.
func (p *Program) SetShadowStacks(possible bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shadowStacks = possible
}

func globalOffsetTable(file *elfsym.File) uint64 {
	headers := file.ELF()
	if headers.Machine != elf.EM_386 {
		return 0
	}
	if address, ok := file.DynamicValue(elf.DT_PLTGOT); ok {
		return address
	}
	if s := headers.Section(".got.plt"); s != nil {
		return s.Addr
	}
	return 0
}

// register finds a register by its tracefs name.
func (p *Program) register(name string) insn.Register {
	if name == "%lr" && p.arch.Name == "arm64" {
		name = p.arch.ReturnAddress.Base
	}
	if number, ok := p.arch.Number(name); ok {
		return insn.Register(number)
	}
	return insn.NoRegister
}

// Describe disassembles the instruction at an address. It returns "" on a machine whose instructions are not decoded.
func (p *Program) Describe(at elfsym.Address) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text(uint64(at))
}

func (p *Program) text(at uint64) string {
	code := p.image.bytes(at, insn.MaxSize)
	if p.decoder == nil || len(code) == 0 {
		return ""
	}
	return p.decoder.Text(code, at)
}

// quote names an instruction in a message.
func (p *Program) quote(at uint64) string {
	return fmt.Sprintf("`%s` at %s", p.text(at), p.place(at))
}

// place names an address in a form that can be typed as a site.
func (p *Program) place(at uint64) string {
	r := p.regionAt(at)
	switch {
	case r == nil || !r.named:
		return fmt.Sprintf("@%#x", at)
	case at == r.start:
		return r.symbol.Name + r.symbol.Suffix
	}
	return fmt.Sprintf("%s%s+%#x", r.symbol.Name, r.symbol.Suffix, at-r.start)
}
