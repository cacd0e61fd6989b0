package unwind

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

const (
	// maxInferredSize bounds a function whose instructions are followed.
	maxInferredSize = 64 << 10
	// maxSweptSize bounds the code that is searched for calls. That of musl is a tenth of this.
	maxSweptSize = 4 << 20
	// maxShapes bounds the different shapes of the frame at one instruction, which a loop that pushes makes endless.
	maxShapes = 8
	// unknownDepth stands for a distance that the instructions do not tell.
	unknownDepth = -1
)

// frameShape is what the instructions on one path from a function's entry have done to its frame.
type frameShape struct {
	// spDepth and fpDepth say how far below the CFA the stack pointer and the frame pointer are.
	spDepth, fpDepth int64
	// fp and link say what has become of the caller's frame pointer and of the return address.
	fp, link whereabouts
}

// whereabouts says where the value is that a register had at the function's entry.
type whereabouts struct {
	// depth is how far below the CFA it is saved, or 0.
	depth       int64
	overwritten bool
}

func (w whereabouts) lost() bool { return w.depth == 0 && w.overwritten }

func (w *whereabouts) save(depth int64) {
	if *w == (whereabouts{}) && depth > 0 {
		w.depth = depth
	}
}

// release notes that the stack pointer has risen. A function reloads a register before it gives up its slot.
func (w *whereabouts) release(spDepth int64) {
	if w.depth > spDepth {
		*w = whereabouts{}
	}
}

// inferWithoutTable finds the start of the function from its symbol, or else from the calls in the file.
func (m *module) inferWithoutTable(at point) (rule, bool) {
	if function, named := m.file.FunctionAt(elfsym.Address(at.inside())); named {
		if function.Kind == elfsym.Cold {
			return rule{}, false
		}
		return m.infer(uint64(function.Address), uint64(function.Address)+function.Size, at)
	}
	callees := m.callees()
	next, _ := slices.BinarySearch(callees, at.inside()+1)
	if next == 0 {
		return rule{}, false
	}
	start := callees[next-1]
	end := start + maxInferredSize
	if next < len(callees) {
		end = min(end, callees[next])
	}
	r, ok := m.infer(start, end, at)
	r.assumedEntry = start
	return r, ok
}

func (m *module) findCallees() (callees []uint64) {
	for _, s := range m.file.ELF().Sections {
		if s.Name != ".text" || s.Size > maxSweptSize {
			continue
		}
		code := m.read(s.Addr, s.Size)
		var decoded []insn.Inst
		for done := uint64(0); done < uint64(len(code)); {
			decoded = m.decoder.Sweep(decoded[:0], code[done:min(done+maxInferredSize, uint64(len(code)))], s.Addr+done)
			done++ // past a byte that is no instruction
			for _, inst := range decoded {
				if inst.Flow == insn.Call {
					callees = append(callees, inst.Target)
				}
				done = inst.End() - s.Addr
			}
		}
		break
	}
	slices.Sort(callees)
	callees = slices.Compact(callees)
	for _, callee := range callees {
		callees = append(callees, m.pastJump(callee))
	}
	slices.Sort(callees)
	return slices.Clone(slices.Compact(callees))
}

// pastJump returns where a function goes on if it is only a jump, and otherwise the function itself.
func (m *module) pastJump(function uint64) uint64 {
	if decoded := m.instructions(function, insn.MaxSize); len(decoded) > 0 && decoded[0].Flow == insn.Jump {
		return decoded[0].Target
	}
	return function
}

// infer works out the rule at a point by following every path to it from the start of its function. It gives up if
// they disagree, as they may after a call that never returns.
func (m *module) infer(start, end uint64, at point) (rule, bool) {
	if at.address == start && !at.afterCall {
		return m.machine.entryRule(), true
	}
	if end-start > maxInferredSize {
		return rule{}, false
	}
	shapes := m.shapesAt(start, m.read(start, end-start), at)
	if len(shapes) == 0 {
		return rule{}, false
	}
	first := shapes[0]
	bySP, byFP := first.spDepth != unknownDepth, first.fpDepth != unknownDepth
	for _, other := range shapes[1:] {
		bySP = bySP && other.spDepth == first.spDepth
		byFP = byFP && other.fpDepth == first.fpDepth
		if other.link.depth != first.link.depth || other.fp.depth != first.fp.depth {
			return rule{}, false
		}
	}

	machine := m.machine
	r := rule{method: byOffsets, link: machine.link, signed: machine.hasLinkRegister()}
	switch {
	case bySP:
		r.base, r.offset = machine.sp, int32(first.spDepth)
	case byFP:
		r.base, r.offset = machine.fp, int32(first.fpDepth)
	default:
		return rule{}, false
	}
	r.recover(machine.link, first.link)
	if !slices.ContainsFunc(shapes, func(s frameShape) bool { return s.fp.lost() }) {
		r.recover(machine.fp, first.fp)
	}
	return r, true
}

func (r *rule) recover(number register, w whereabouts) {
	if w.depth == 0 {
		r.kept |= setOf(number)
	} else {
		r.saved = append(r.saved, savedRegister{number, -int32(w.depth)})
	}
}

// shapesAt returns the shapes with which the paths through a function's code reach a point. A path on which the frame
// cannot be followed is left out.
func (m *module) shapesAt(start uint64, code []byte, at point) (shapes []frameShape) {
	type visit struct {
		address uint64
		shape   frameShape
	}
	pushed := int64(m.machine.pushed)
	pending := []visit{{start, frameShape{spDepth: pushed, fpDepth: unknownDepth, link: whereabouts{depth: pushed}}}}
	seen := map[uint64][]frameShape{}
	var decoded []insn.Inst
	for len(pending) > 0 {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if v.address-start >= uint64(len(code)) || slices.Contains(seen[v.address], v.shape) {
			continue
		}
		if len(seen[v.address]) == maxShapes {
			return nil
		}
		seen[v.address] = append(seen[v.address], v.shape)

		rest := code[v.address-start:]
		decoded = m.decoder.Sweep(decoded[:0], rest[:min(len(rest), insn.MaxSize)], v.address)
		if len(decoded) == 0 {
			continue
		}
		inst, shape := decoded[0], v.shape
		switch inst.Flow {
		case insn.Next:
			m.apply(&shape, rest[:inst.Size], m.decoder.Inspect(rest, v.address))
		case insn.Call, insn.IndirectCall:
			shape.link.overwritten = true
		}
		if shape.link.lost() || shape.spDepth == unknownDepth && shape.fpDepth == unknownDepth {
			continue
		}
		if at.afterCall && inst.End() == at.address {
			shapes = append(shapes, shape)
		}
		if inst.Flow.Continues() {
			pending = append(pending, visit{inst.End(), shape})
		}
		if inst.Flow == insn.Jump || inst.Flow == insn.Branch {
			pending = append(pending, visit{inst.Target, shape})
		}
	}
	if at.afterCall {
		return shapes
	}
	return seen[at.address]
}

// apply changes a shape as an instruction does that neither jumps nor calls.
func (m *module) apply(s *frameShape, code []byte, d insn.Detail) {
	before := *s
	if !d.Known {
		s.spDepth = unknownDepth
	} else if s.spDepth != unknownDepth {
		s.spDepth += d.Grows
	}
	if d.Writes.Has(insn.Register(m.machine.fp)) {
		s.fpDepth, s.fp.overwritten = unknownDepth, true
	}
	if m.machine == ARM64 {
		s.applyARM64(before, binary.LittleEndian.Uint32(code), d)
	} else {
		s.applyX86(before, code, int64(m.machine.wordSize))
	}
	if s.spDepth < 0 || !fitsInt32(s.spDepth) {
		s.spDepth = unknownDepth
		return
	}
	s.fp.release(s.spDepth)
	s.link.release(s.spDepth)
	if s.spDepth < int64(m.machine.pushed) {
		s.link.overwritten = true // the function has popped its return address
	}
}

// applyX86 adds what the decoder does not tell: how the frame pointer is saved, set and given back.
func (s *frameShape) applyX86(before frameShape, code []byte, wordSize int64) {
	const (
		rexW      = "\x48"
		pushFP    = "\x55"
		copySP    = "\x89\xe5" // mov %rsp, %rbp
		restoreSP = "\x89\xec" // mov %rbp, %rsp
		leave     = "\xc9"
	)
	if growth, ok := rareGrowth(code, wordSize); ok && before.spDepth != unknownDepth {
		s.spDepth = before.spDepth + growth
	}
	switch string(bytes.TrimPrefix(code, []byte(rexW))) {
	case pushFP:
		s.fp.save(s.spDepth)
	case copySP:
		s.fpDepth = before.spDepth
	case restoreSP:
		s.spDepth = before.fpDepth
	case leave:
		s.spDepth, s.fpDepth = before.fpDepth-wordSize, unknownDepth
	}
}

// rareGrowth returns how far the stack pointer falls, for some x86 instructions whose whole effect the decoder does
// not know.
func rareGrowth(code []byte, wordSize int64) (growth int64, ok bool) {
	const repeatUnlessEqual, repeat, rex = 0xf2, 0xf3, 0x40
	for len(code) > 1 && (code[0] == repeatUnlessEqual || code[0] == repeat || code[0]&0xf0 == rex) {
		code = code[1:]
	}
	opcode := code[0]
	var extension byte
	if len(code) > 1 {
		extension = code[1] >> 3 & 7
	}
	onStrings := 0xa4 <= opcode && opcode <= 0xaf
	x87 := 0xd8 <= opcode && opcode <= 0xdf
	divides := (opcode == 0xf6 || opcode == 0xf7) && extension >= 6
	if pushes := opcode == 0xff && extension == 6; pushes {
		return wordSize, true
	}
	return 0, onStrings || x87 || divides
}

// applyARM64 does the same for the frame pointer and the link register.
func (s *frameShape) applyARM64(before frameShape, word uint32, d insn.Detail) {
	const fp, link, sp = 29, 30, 31
	is := func(mask, value uint32) bool { return word&mask == value }
	target, source, second := word&31, word>>5&31, word>>10&31
	immediate := int64(word >> 10 & 0xfff)
	adds, subtracts := is(0xffc00000, 0x91000000), is(0xffc00000, 0xd1000000)
	storesPair, storesOne := is(0xfe400000, 0xa8000000), is(0xfec00000, 0xf8000000)
	signsLink := is(0xfffff01f, 0xd503201f) // a hint, such as paciasp

	if d.Writes.Has(link) && !signsLink {
		s.link.overwritten = true
	}
	save := func(number uint32, depth int64) {
		switch number {
		case fp:
			s.fp.save(depth)
		case link:
			s.link.save(depth)
		}
	}
	switch {
	case adds && target == fp && source == sp && before.spDepth != unknownDepth:
		s.fpDepth = before.spDepth - immediate
	case adds && target == sp && source == fp && before.fpDepth != unknownDepth:
		s.spDepth = before.fpDepth - immediate
	case subtracts && target == sp && source == fp && before.fpDepth != unknownDepth:
		s.spDepth = before.fpDepth + immediate
	case (storesPair || storesOne) && source == sp && d.Known && d.Memory.Index == insn.NoRegister:
		if before.spDepth == unknownDepth {
			return
		}
		depth := before.spDepth - d.Memory.Offset
		save(target, depth)
		if storesPair {
			save(second, depth-8)
		}
	}
}
