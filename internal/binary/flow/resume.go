package flow

import (
	"debug/elf"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// beginCatch is what every C++ handler calls first.
const beginCatch = "__cxa_begin_catch"

var setjmps = []string{"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"}

// ImportsSetjmp reports a file that takes setjmp from a library.
func ImportsSetjmp(file *elfsym.File) bool { return firstImported(file, setjmps) != "" }

// resumers lists the functions after whose calls a thread goes on from a jump up its stack.
var resumers = append(slices.Clone(setjmps), beginCatch)

// Resumption is the instruction after a call to setjmp, or after the first call of an exception's handler.
type Resumption struct {
	Address elfsym.Address
	Catches bool
}

// Resumptions finds the places in the file where a longjmp or a C++ exception can land.
// They come from a sweep over all the code, so each has to be checked before it is probed.
func (p *Program) Resumptions() (found []Resumption) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil
	}
	callees := p.findResumers()
	if len(callees) == 0 {
		return nil
	}
	for _, s := range p.codeSections() {
		p.eachCall(p.image.bytes(s.Addr, min(s.Size, maxScanned)), s.Addr, func(call insn.Inst, through uint64) {
			if name := callees[through]; name != "" {
				found = append(found, Resumption{Address: elfsym.Address(call.End()), Catches: name == beginCatch})
			}
		})
	}
	return found
}

// codeSections returns the sections of code, without those of stubs.
func (p *Program) codeSections() (sections []*elf.Section) {
	for _, s := range p.file.ELF().Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && !p.image.isStub(s.Addr) {
			sections = append(sections, s)
		}
	}
	return sections
}

// AfterLongjmp returns where the code goes on if a call of setjmp, which returns to the given address, gives a result
// other than 0. It takes the first branch to be the test of that, and reports false if none comes at once.
func (p *Program) AfterLongjmp(returnAddress elfsym.Address) (elfsym.Address, bool) {
	const searchedBytes = 32
	p.mu.Lock()
	defer p.mu.Unlock()
	at := uint64(returnAddress)
	code := p.image.bytes(at, searchedBytes)
	insts := p.decoder.Sweep(nil, code, at)
	first := slices.IndexFunc(insts, func(inst insn.Inst) bool { return inst.Flow != insn.Next })
	if first < 0 || insts[first].Flow != insn.Branch {
		return 0, false
	}
	branch := insts[first]
	condition, known := p.decoder.Condition(code[branch.Address-at:])
	index := 0 // a test of a small positive number clears every flag
	if condition.NonZero != 0 {
		index = 1
	}
	if condition.Truth>>index&1 != 0 {
		return elfsym.Address(branch.Target), known
	}
	return elfsym.Address(branch.End()), known
}

// findResumers names the addresses of the resumers that the file defines, and the slots of those that it imports.
func (p *Program) findResumers() map[uint64]string {
	names := map[uint64]string{}
	for _, name := range resumers {
		defined, _ := p.file.Named(name) // a corrupt table was reported when the sites were looked up
		for _, fn := range defined {
			names[uint64(fn.Address)] = name
		}
	}
	if firstImported(p.file, resumers) == "" {
		return names
	}
	for slot := range p.links() {
		if name, _ := p.boundAt(slot); slices.Contains(resumers, name) {
			names[slot] = name
		}
	}
	return names
}

// eachCall visits the calls in some code, each with the function that it calls or the slot that holds its address.
func (p *Program) eachCall(code []byte, at uint64, visit func(call insn.Inst, through uint64)) {
	var insts []insn.Inst
	slotOfTarget := map[uint64]uint64{}
	for len(code) > 0 {
		insts = p.decoder.Sweep(insts[:0], code[:min(len(code), blockSize)], at)
		for _, inst := range insts {
			switch inst.Flow {
			case insn.Call:
				if _, known := slotOfTarget[inst.Target]; !known {
					to := p.directDestination(inst.Target)
					slotOfTarget[inst.Target] = uint64(max(to.Address, to.Slot))
				}
				visit(inst, slotOfTarget[inst.Target])
			case insn.IndirectCall:
				visit(inst, uint64(p.indirectDestination(p.decoder.Inspect(code[inst.Address-at:], inst.Address)).Slot))
			default:
			}
		}
		done := uint64(min(p.arch.Alignment, len(code)))
		if len(insts) > 0 {
			done = insts[len(insts)-1].End() - at
		}
		code, at = code[done:], at+done
	}
}

// EntrySP says how to work out, at an instruction, the stack pointer that its function was entered with:
// as a register plus an offset. It reports false if nothing describes the frame in that way.
func (p *Program) EntrySP(at elfsym.Address) (register string, offset int64, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if frame, isGo := p.file.GoFrameAt(at); isGo {
		return p.arch.SP, int64(frame.Size), !frame.SwitchesStacks
	}
	r := p.regionAt(uint64(at))
	if r == nil {
		return "", 0, false
	}
	frame, described := r.frameAt(uint64(at))
	register, readable := p.arch.Register(frame.Register)
	return register, frame.Offset - p.arch.EntryCFA, described && readable && !frame.Computed
}
