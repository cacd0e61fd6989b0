package unwind

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// This file recognises calls, and the few kinds of code that commonly have no table.

// instructions decodes up to size bytes at an address.
func (m *module) instructions(address, size uint64) []insn.Inst {
	return m.decoder.Sweep(nil, m.read(address, size), address)
}

// originOf says how an address can have become a return address, and what a direct call before it calls.
func (m *module) originOf(address uint64) (found origin, callee uint64) {
	found, callee = m.callBefore(address)
	if found != 0 {
		return found, callee
	}
	if fde, err := m.ehFrame().Find(address); err == nil && fde.Start == address {
		return functionStart, 0
	}
	return 0, 0
}

// callBefore returns the kinds of call that could end at an address. x86 cannot be decoded backwards, so each
// length is tried.
func (m *module) callBefore(address uint64) (found origin, callee uint64) {
	sizes := []uint64{2, 3, 4, 5, 6, 7} // without prefixes, which change nothing here
	if m.machine == ARM64 {
		sizes = []uint64{4}
	}
	for _, size := range sizes {
		decoded := m.instructions(address-size, size)
		if len(decoded) != 1 || decoded[0].End() != address {
			continue
		}
		switch call := decoded[0]; call.Flow {
		case insn.IndirectCall:
			found |= indirectCall
		case insn.Call:
			if _, err := m.file.Segment(elfsym.Address(call.Target)); err == nil {
				found |= directCall
				callee = m.pastJump(call.Target)
			}
		}
	}
	return found, callee
}

// isSigreturn reports whether the point is at either instruction of [Machine.sigreturn].
func (m *module) isSigreturn(at point) bool {
	code := m.machine.sigreturn
	startsAt := func(address uint64) bool { return string(m.read(address, uint64(len(code)))) == code }
	if code == "" {
		return false
	}
	if startsAt(at.address) {
		return true
	}
	first := m.decoder.Sweep(nil, []byte(code), 0)[0]
	return !at.afterCall && startsAt(at.address-uint64(first.Size))
}

// isStartCode recognises the first frame of a thread, where no table marks it.
func (m *module) isStartCode(at point) bool { return m.followsEntryPoint(at) || m.runsThreadInMusl(at) }

// followsEntryPoint reports whether the point is in the straight run of instructions where a program, or the dynamic
// loader, starts. The entry point of any other library means nothing.
func (m *module) followsEntryPoint(at point) bool {
	const maxStartCode = 128
	headers := m.file.ELF()
	if at.inside()-headers.Entry >= maxStartCode {
		return false
	}
	hasLoader := slices.ContainsFunc(headers.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if !hasLoader && len(m.file.Needed()) > 0 {
		return false
	}
	for _, inst := range m.instructions(headers.Entry, maxStartCode) {
		if at.inside() < inst.End() {
			return true
		}
		if inst.Flow != insn.Next && inst.Flow != insn.Call {
			break
		}
	}
	return false
}

// runsThreadInMusl recognises the calls with which musl runs main and the function of a thread. Their own callers,
// _start and __clone, cannot be reached, as musl has neither tables nor frame pointers. Each is an indirect call in
// the C library, whose result goes straight to exit or pthread_exit.
func (m *module) runsThreadInMusl(at point) bool {
	const moveAndCall = 8
	call, _ := m.callBefore(at.address)
	if !at.afterCall || call&indirectCall == 0 {
		return false
	}
	next := m.instructions(at.address, moveAndCall)
	i := slices.IndexFunc(next, func(inst insn.Inst) bool { return inst.Flow != insn.Next })
	if i < 0 || next[i].Flow != insn.Call {
		return false
	}
	callee := elfsym.Address(next[i].Target)
	if !m.isFunction("exit", callee) && !m.isFunction("pthread_exit", callee) {
		return false
	}
	// A static program holds the user's code too, which could make such a call.
	caller, named := m.file.FunctionAt(elfsym.Address(at.inside()))
	return !named || caller.Name == "libc_start_main_stage2" || caller.Name == "start"
}

func (m *module) isFunction(name string, address elfsym.Address) bool {
	functions, _ := m.file.Named(name) // a file whose symbols cannot be read has none
	return slices.ContainsFunc(functions, func(s elfsym.Symbol) bool { return s.Address == address })
}

// isInStub reports whether the point is in a PLT stub that has not yet touched the stack. Only GNU ld on x86 gives
// stubs a table.
func (m *module) isInStub(at point) bool {
	const (
		// The first stub of .plt calls the dynamic loader, with more on the stack.
		arm64HeaderSize, x86HeaderSize = 32, 16
		endbr64                        = "\xf3\x0f\x1e\xfa"
	)
	sections := m.file.ELF().Sections
	i := slices.IndexFunc(sections, func(s *elf.Section) bool {
		return (strings.HasPrefix(s.Name, ".plt") || s.Name == ".iplt") && at.address-s.Addr < s.Size
	})
	if i < 0 || at.afterCall {
		return false
	}
	offset, hasHeader := at.address-sections[i].Addr, sections[i].Name == ".plt"
	if m.machine == ARM64 {
		return !hasHeader || offset >= arm64HeaderSize
	}
	if hasHeader && offset < x86HeaderSize {
		return false
	}
	// The jump through the GOT comes before the stub's push.
	code := bytes.TrimPrefix(m.read(at.address, insn.MaxSize), []byte(endbr64))
	decoded := m.decoder.Sweep(nil, code, at.address)
	return len(decoded) > 0 && decoded[0].Flow == insn.IndirectJump
}
