package flow

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// syscallFunction is the C library's function that makes any system call.
const syscallFunction = "syscall"

// systemCalls returns the numbers of the system calls that the file makes itself, by an instruction or through
// syscall(2). If they are not all known, unknown says why, in words that follow the file's name.
func (p *Program) systemCalls() (numbers []int64, unknown string) {
	search := syscallSearch{
		program: p, imported: slices.Contains(p.file.Imports(), syscallFunction), stubs: map[uint64]bool{},
	}
	switch {
	case len(p.file.ELF().Sections) == 0:
		return nil, "has no sections to show what it holds"
	case p.decoder == nil && (search.imported || isStatic(p.file)):
		return nil, "makes system calls that cannot be read on " + p.arch.Name
	case p.decoder == nil:
		return nil, ""
	case search.imported && !search.findSlots():
		return nil, "keeps a pointer to syscall"
	}
	var scanned uint64
	for _, s := range p.codeSections() {
		scanned += min(s.Size, maxScanned)
		if scanned >= maxScanned {
			return nil, "is too large to search for system calls"
		}
		search.sweep(p.image.bytes(s.Addr, s.Size), s.Addr)
	}
	for _, at := range search.found {
		number, isCall, known := search.numberAt(at)
		if !isCall {
			continue
		}
		if !known {
			return nil, "makes an unknown system call near " + p.place(at)
		}
		numbers = append(numbers, number)
	}
	return numbers, ""
}

// syscallSearch finds the instructions that may make a system call.
type syscallSearch struct {
	program *Program
	// imported says that the file uses syscall(2), and slots are the words that hold its address.
	imported bool
	slots    []uint64
	// stubs remembers whether each stub in the procedure linkage table leads to it.
	stubs map[uint64]bool
	found []uint64
}

// findSlots reports whether the address of syscall(2) is only in the global offset table, whose uses can be seen.
func (s *syscallSearch) findSlots() bool {
	isSyscall := map[uint32]bool{0: false}
	err := s.program.file.EachRelocation(func(r elfsym.Relocation) {
		if _, seen := isSyscall[r.Symbol]; !seen {
			name, _ := s.program.file.DynamicSymbol(r.Symbol)
			isSyscall[r.Symbol] = name == syscallFunction
		}
		if isSyscall[r.Symbol] {
			s.slots = append(s.slots, uint64(r.At))
		}
	})
	for _, slot := range s.slots {
		inTable := slices.ContainsFunc(s.program.file.ELF().Sections, func(section *elf.Section) bool {
			return strings.HasPrefix(section.Name, ".got") && slot-section.Addr < section.Size
		})
		if !inTable {
			return false
		}
	}
	return err == nil
}

// leadsToSyscall reports whether an address is a stub or a slot of syscall(2).
func (s *syscallSearch) leadsToSyscall(address uint64) bool {
	if !s.imported {
		return false
	}
	if !s.program.image.isStub(address) {
		return slices.Contains(s.slots, address)
	}
	leads, seen := s.stubs[address]
	if !seen {
		name, _ := s.program.stubTarget(address)
		leads = name == syscallFunction
		s.stubs[address] = leads
	}
	return leads
}

// sweep decodes a whole section in order. After data it soon falls into step with the instructions again.
func (s *syscallSearch) sweep(code []byte, at uint64) {
	var insts []insn.Inst
	var references []insn.Reference
	for len(code) > 0 {
		piece := code[:min(len(code), blockSize)]
		insts = s.program.decoder.Sweep(insts[:0], piece, at)
		for _, inst := range insts {
			if inst.Flow == insn.SystemCall || inst.Flow.Direct() && s.leadsToSyscall(inst.Target) {
				s.found = append(s.found, inst.Address)
			}
		}
		if s.imported {
			references = s.program.decoder.References(references[:0], piece, insts)
		}
		for _, reference := range references {
			if s.leadsToSyscall(reference.Address) {
				s.found = append(s.found, reference.At)
			}
		}
		done := uint64(min(s.program.arch.Alignment, len(code)))
		if len(insts) > 0 {
			done = insts[len(insts)-1].End() - at
		}
		code, at = code[done:], at+done
	}
}

// numberAt examines an instruction that the sweep found. It is no call if its function shows it to be something else.
func (s *syscallSearch) numberAt(at uint64) (number int64, isCall, known bool) {
	r := s.program.regionAt(at)
	if r == nil {
		return 0, true, false
	}
	f := s.program.analyse(r)
	b := f.main()
	i, ok := b.holding(at)
	if !ok {
		return 0, true, false
	}
	if b.insts[i].Address != at {
		return 0, false, false
	}
	register := insn.NoRegister
	switch flow := b.insts[i].Flow; {
	case flow == insn.SystemCall:
		register = b.inspect(i).Via
	case flow != insn.Next && len(s.program.arch.C.Args) > 0:
		register = s.program.register(s.program.arch.C.Args[0])
	}
	number, known = constantBefore(f, i, register)
	return number, true, known
}

// constantBefore returns what a register holds at the i-th instruction of f, if the code just before sets it to a constant.
func constantBefore(f *function, i int, register insn.Register) (value int64, known bool) {
	b := f.main()
	for j := range b.leadingTo(i) {
		if slices.Contains(f.landings, b.insts[j].End()) {
			break
		}
		d := b.inspect(j)
		if d.Writes.Has(register) {
			return d.Constant, d.SetsConstant
		}
		if !d.Known && b.insts[j].Flow == insn.Next {
			break
		}
	}
	return 0, false
}
