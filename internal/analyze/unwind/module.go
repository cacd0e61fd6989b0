package unwind

import (
	"debug/elf"
	"errors"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/cfi"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// maxDebugFrame bounds a .debug_frame, which is read whole.
const maxDebugFrame = 64 << 20

// module works out the rules for one file.
type module struct {
	file    *elfsym.File
	machine *Machine
	decoder insn.Decoder
	// read reads the file by address.
	read                cfi.Memory
	ehFrame, debugFrame func() *cfi.Table
	// callees lists the targets of the file's direct calls, in order.
	callees func() []uint64
	// rules belongs to the [ruleCache].
	rules map[uint64]*rule
}

func newModule(machine *Machine, file *elfsym.File) *module {
	m := &module{
		file: file, machine: machine, decoder: insn.For(machine.name, insn.Addressing{}),
		read: cfi.Segments(file.ELF()), rules: map[uint64]*rule{},
	}
	m.ehFrame = sync.OnceValue(func() *cfi.Table { return cfi.EHFrame(file.ELF(), m.read) })
	m.callees = sync.OnceValue(m.findCallees)
	m.debugFrame = sync.OnceValue(func() *cfi.Table {
		section := debugFrameOf(file.ELF())
		if section == nil && file.Debug() != nil {
			section = debugFrameOf(file.Debug())
		}
		return cfi.DebugFrame(machine.format(), section)
	})
	return m
}

// debugFrameOf returns nil unless the file has a .debug_frame that can be read.
func debugFrameOf(f *elf.File) []byte {
	s := f.Section(".debug_frame")
	if s == nil || s.Size > maxDebugFrame {
		return nil
	}
	data, err := s.Data()
	if err != nil {
		return nil
	}
	return data
}

// point is a place in the code: just before the instruction at address, or inside the call that ends there.
type point struct {
	address   uint64
	afterCall bool
}

// inside returns an address that belongs to the point's instruction. A call that never returns may be the last
// instruction of its function.
func (p point) inside() uint64 {
	if p.afterCall {
		return p.address - 1
	}
	return p.address
}

func (m *module) ruleAt(offset elfsym.Offset, afterCall bool) rule {
	var back elfsym.Offset
	if afterCall {
		back = 1
	}
	inside, err := m.file.Address(offset - back)
	if err != nil {
		return stopRule(Unmapped)
	}
	at := point{address: uint64(inside) + uint64(back), afterCall: afterCall}
	if m.isSigreturn(at) {
		r := m.machine.signalRule()
		r.origin = planted
		return r
	}
	r := m.describe(at)
	if afterCall {
		found, callee := m.originOf(at.address)
		r.origin |= found
		r.callee = callee
	}
	return r
}

// describe asks each source of rules in turn.
func (m *module) describe(at point) rule {
	if m.file.IsGo(elfsym.Address(at.inside())) {
		return m.goRule(at)
	}
	if r, ok := m.tableRule(m.ehFrame(), at); ok {
		return r
	}
	if m.isStartCode(at) {
		return stopRule(Whole)
	}
	if r, ok := m.tableRule(m.debugFrame(), at); ok {
		return r
	}
	if m.isInStub(at) {
		return m.machine.entryRule()
	}
	if r, ok := m.inferWithoutTable(at); ok {
		r.inferred = true
		return r
	}
	return rule{method: byFramePointer}
}

// tableRule reports false if the table does not cover the point.
func (m *module) tableRule(table *cfi.Table, at point) (rule, bool) {
	fde, err := table.Find(at.inside())
	if errors.Is(err, cfi.ErrNotCovered) {
		return rule{}, false
	}
	if err != nil {
		return stopRule(DamagedTable), true
	}
	row, err := fde.RowAt(at.inside())
	if err != nil {
		return stopRule(DamagedTable), true
	}
	r := m.machine.ruleFromRow(row)
	if fde.IsSignalFrame() {
		r.signal, r.interrupts, r.origin = true, true, planted
		return r, true
	}
	if m.machine == ARM64 && r.method == byOffsets {
		return m.correctARM64(r, fde, at), true
	}
	return r, true
}

// correctARM64 mends the rules of tables that are known to be wrong.
func (m *module) correctARM64(r rule, fde cfi.FDE, at point) rule {
	const instruction, stubPushed = 4, 16
	// glibc's lazy binding is entered with two registers that the PLT pushed. Its table finds the return address
	// among them, but leaves them out of the CFA. It pops them just before its last instruction.
	early, err := fde.RowAt(fde.Start + instruction)
	link := early.Rules[m.machine.link]
	if err == nil && early.Register == uint64(m.machine.sp) && link.Kind == cfi.Offset && link.Operand == stubPushed-8 {
		if at.address == fde.End-instruction {
			return m.machine.entryRule()
		}
		r.offset += stubPushed
		r.saved = []savedRegister{{m.machine.link, -8}}
		return r
	}
	// Before version 15, clang makes its tables right only at calls. In a prologue or an epilogue, which is where
	// probes go, they would skip a frame. So there the instructions have the last word.
	if !at.afterCall && m.startsFunction(fde) {
		if inferred, ok := m.infer(fde.Start, fde.End, at); ok {
			return inferred
		}
	}
	return r
}

// startsFunction tells the FDE of a function from that of a cold part, which starts with a frame in place.
func (m *module) startsFunction(fde cfi.FDE) bool {
	frame, err := fde.FrameAt(fde.Start)
	return err == nil && frame == cfi.Frame{Register: uint64(m.machine.sp), Offset: int64(m.machine.pushed)}
}
