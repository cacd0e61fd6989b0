package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// longNop is the 10-byte nop that compilers leave at the start of a function for tracers.
var longNop = [...]byte{0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0}

// StartsWithLongNop reports whether fn starts with x86-64's 10-byte nop, and only a kernel's refusal speaks against a probe there.
func (p *Program) StartsWithLongNop(fn elfsym.Symbol) bool {
	var start [len(longNop)]byte
	if _, err := p.file.ReadAt(start[:], fn.Address); err != nil || start != longNop || p.arch.Name != "amd64" {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	f, err := p.called(fn)
	return err == nil && !f.isGo && p.refusal(f.main(), 0, insn.Detail{}) == ""
}

// MindsTrampoline reports whether file may be upset by the trampoline that a probe on a 10-byte nop calls.
// That makes a system call, which prctl can have turned into SIGSYS. Its page can also lie where brk would grow the heap.
// The C library does not mind, as its malloc falls back on mmap.
func MindsTrampoline(file *elfsym.File) bool {
	const amd64Brk, amd64Prctl = 12, 157
	if IsCLibrary(file.Soname()) {
		return false
	}
	if firstImported(file, []string{"prctl", "brk", "sbrk", "__sbrk"}) != "" {
		return true
	}
	p, err := New(file)
	if err != nil {
		return true
	}
	numbers, unknown := p.systemCalls()
	return unknown != "" || slices.Contains(numbers, amd64Brk) || slices.Contains(numbers, amd64Prctl)
}
