package flow

import (
	"cmp"
	"math"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// maxFlowSize bounds the instructions of a function whose values are followed.
const maxFlowSize = 50_000

// Result is what a function's code shows of its result. The zero Result shows nothing.
type Result struct {
	// Set lists the result registers that the function certainly returns something in: on some path it
	// computes a value there for which it has no other use, or a caller uses what it leaves there.
	Set []string
	// Taken lists those of them that a caller is seen to use.
	Taken []string
	// Bits is the width at which a result that is one integer is computed: 8, 32 or 64, or 0 if that is open.
	// Its type may be of another width, as a last conversion often needs no instruction.
	Bits int
	// MayBeByte says that on some path only the register's low byte is set.
	MayBeByte bool
	// Untouched says that the function never writes the first result register, so it returns no integer.
	Untouched bool
}

// Result examines what fn leaves in the result registers of a convention.
func (p *Program) Result(fn elfsym.Symbol, convention arch.Convention) Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	flow := p.valueFlow(fn, convention)
	if flow == nil || len(convention.Results) == 0 {
		return Result{}
	}
	var result Result
	// What follows a call that never returns has nothing to do with it.
	var used insn.Registers
	if slices.ContainsFunc(flow.steps, func(step flowStep) bool { return step.leaves || step.flow == insn.Return }) {
		used = p.usedByCallers(uint64(fn.Address))
	}
	for _, name := range convention.Results {
		register := p.register(name)
		// gcc keeps a caller's own values in the registers that it knows a callee to leave alone.
		written := slices.ContainsFunc(flow.steps, func(step flowStep) bool {
			return step.leaves || step.Writes.Has(register)
		})
		taken := written && used.Has(register)
		if taken {
			result.Taken = append(result.Taken, name)
		}
		if taken || flow.returnsIn(register) {
			result.Set = append(result.Set, name)
		}
	}
	first := convention.Results[0]
	// 32-bit x86 passes a file-local function's first argument in the result register.
	startsUnset := p.arch.Name == "amd64" && !slices.Contains(convention.Args, first)
	held := flow.shapesAtReturn(p.register(first), startsUnset)
	result.Untouched, result.MayBeByte = held == unset, held&oneByte != 0
	if slices.Equal(result.Set, []string{first}) {
		result.Bits = held.bits()
	}
	return result
}

// usedByCallers returns the registers that nearby callers of a function read as soon as it has returned.
func (p *Program) usedByCallers(start uint64) (used insn.Registers) {
	const mostCallers = 8
	segment, own, callers := p.image.segment(start), start/neighbourhood, 0
	for block := max(own, 1) - 1; block <= own+1; block++ {
		jumps := p.farJumpsIn(max(block*neighbourhood, segment.Vaddr), (block+1)*neighbourhood)
		i, _ := slices.BinarySearchFunc(jumps, start, func(j jump, to uint64) int { return cmp.Compare(j.to, to) })
		for ; i < len(jumps) && jumps[i].to == start && callers < mostCallers; i++ {
			used |= p.usedAfterCall(jumps[i])
			callers++
		}
	}
	return used
}

func (p *Program) usedAfterCall(call jump) (used insn.Registers) {
	caller := p.regionAt(call.from)
	if caller == nil {
		return 0
	}
	b := p.analyse(caller).main()
	i, ok := b.holding(call.from)
	if !ok || !b.live[i] || b.insts[i].Flow != insn.Call || b.insts[i].Target != call.to {
		return 0
	}
	var overwritten insn.Registers
	for i++; i < len(b.insts); i++ {
		transfer := p.decoder.Transfer(b.bytesOf(i), b.insts[i].Address)
		used |= transfer.Uses &^ overwritten
		overwritten |= transfer.Writes
		if b.insts[i].Flow != insn.Next {
			break
		}
	}
	return used
}

// TakesRegister reports whether fn starts by using what its caller left in a register.
func (p *Program) TakesRegister(fn elfsym.Symbol, name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	flow := p.valueFlow(fn, arch.Convention{})
	if flow == nil {
		return false
	}
	register := p.register(name)
	for _, step := range flow.steps {
		if step.Writes.Has(register) && step.To != register { // an unknown instruction, or a call
			return false
		}
		if step.Reads.Has(register) || step.To == register {
			return step.Reads.Has(register)
		}
	}
	return false
}

// valueFlow is a function's instructions, the first of which is its entry.
type valueFlow struct{ steps []flowStep }

type flowStep struct {
	insn.Transfer
	flow insn.Flow
	// next are the steps that can follow.
	next []int
	// leaves says that control may pass to another function for good.
	leaves bool
}

// valueFlow returns nil if the function's code is not wholly known.
func (p *Program) valueFlow(fn elfsym.Symbol, convention arch.Convention) *valueFlow {
	if p.decoder == nil {
		return nil
	}
	f, err := p.called(fn)
	if err != nil || f.incomplete != nil {
		return nil
	}
	var insts []insn.Inst
	flow, index := &valueFlow{}, map[uint64]int{}
	for b, i := range f.instructions() {
		if len(insts) == maxFlowSize {
			return nil
		}
		inst := b.insts[i]
		index[inst.Address] = len(insts)
		insts = append(insts, inst)
		flow.steps = append(flow.steps, flowStep{Transfer: p.decoder.Transfer(b.bytesOf(i), inst.Address), flow: inst.Flow})
	}
	// A switch may lead to anything that nothing falls into.
	var cases []int
	for i := 1; i < len(insts) && len(f.tables) > 0; i++ {
		if !insts[i-1].Flow.Continues() || insts[i-1].End() != insts[i].Address {
			cases = append(cases, i)
		}
	}
	passed, clobbered := p.callEffect(convention)
	for i, inst := range insts {
		step := &flow.steps[i]
		isCall := inst.Flow == insn.Call || inst.Flow == insn.IndirectCall
		goTo := func(address uint64) {
			if next, inside := index[address]; inside {
				step.next = append(step.next, next)
			} else if !isCall { // a call at the end never returns
				step.leaves = true
			}
		}
		if inst.Flow.Continues() {
			goTo(inst.End())
		}
		switch inst.Flow {
		case insn.Jump, insn.Branch:
			goTo(inst.Target)
		case insn.IndirectJump:
			step.next, step.leaves = cases, cases == nil
		}
		if isCall || step.leaves {
			step.Reads |= passed
		}
		if isCall {
			step.Writes, step.To = step.Writes|clobbered, insn.NoRegister
		}
	}
	return flow
}

// callEffect returns the registers that a callee may read, and those of interest that it may write.
func (p *Program) callEffect(convention arch.Convention) (passed, clobbered insn.Registers) {
	for _, name := range convention.Args {
		passed.Add(p.register(name))
	}
	if p.arch.Name == "386" { // a file-local function's first argument
		passed.Add(p.register(p.arch.C.Results[0]))
	}
	for _, name := range slices.Concat(convention.Args, convention.Results, p.arch.C.Results) {
		clobbered.Add(p.register(name))
	}
	return passed, clobbered
}

// returnsIn looks for an instruction whose only purpose can be to return a value in the register.
func (f *valueFlow) returnsIn(register insn.Register) bool {
	seenBy := make([]int, len(f.steps))
	for i := range f.steps {
		if f.steps[i].To == register && !f.setsUsedFlags(i) && f.onlyReturned(i, register, seenBy) {
			return true
		}
	}
	return false
}

func (f *valueFlow) setsUsedFlags(i int) bool {
	if !f.steps[i].SetsFlags {
		return false
	}
	for _, step := range f.steps[i+1:] {
		if step.UsesFlags || step.SetsFlags || step.flow != insn.Next {
			return step.UsesFlags
		}
	}
	return false
}

// onlyReturned reports whether what a step writes reaches a return, and nothing on any path reads it.
// seenBy is scratch space.
func (f *valueFlow) onlyReturned(writer int, register insn.Register, seenBy []int) (returned bool) {
	pending := slices.Clone(f.steps[writer].next)
	for len(pending) > 0 {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seenBy[i] == writer+1 {
			continue
		}
		seenBy[i] = writer + 1
		switch step := &f.steps[i]; {
		case step.Reads.Has(register):
			return false
		case step.flow == insn.Return:
			returned = true
		case !step.Writes.Has(register):
			pending = append(pending, step.next...)
		}
	}
	return returned
}

// shape is the set of things that a register may hold.
type shape uint8

const (
	// tiny fits a byte and positive 31 bits. The bits above are zero.
	tiny shape = 1 << iota
	positive
	// oneByte has junk above its low byte.
	oneByte
	// narrow was computed in 32 bits, and wide in 64.
	narrow
	wide
	// lowHalf is sound in its low 32 bits, and perhaps above.
	lowHalf
	// unknown may have any width, as a callee's result does.
	unknown
	// unset is what the caller happened to leave.
	unset
)

// bits returns the width at which all of the shapes read right, or 0.
func (s shape) bits() int {
	switch {
	case s == 0:
		return 0
	case s&^(tiny|positive|narrow) == 0:
		return 32
	case s&^(tiny|positive|wide) == 0:
		return 64
	case s&^(tiny|oneByte) == 0:
		return 8
	}
	return 0
}

// registerShapes holds one for each general register.
type registerShapes [32]shape

// shapesAtReturn follows every register through the function, and returns what one may hold at the end.
func (f *valueFlow) shapesAtReturn(register insn.Register, startsUnset bool) (atReturn shape) {
	before := make([]registerShapes, len(f.steps))
	for r := range before[0] {
		before[0][r] = lowHalf
	}
	if startsUnset {
		before[0][register] = unset
	}
	for pending := []int{0}; len(pending) > 0; pending = pending[1:] {
		step := &f.steps[pending[0]]
		after := step.apply(before[pending[0]])
		switch {
		case step.leaves:
			atReturn |= unknown
		case step.flow == insn.Return:
			atReturn |= after[register]
		}
		for _, next := range step.next {
			known := before[next]
			for r := range after {
				before[next][r] |= after[r]
			}
			if before[next] != known {
				pending = append(pending, next)
			}
		}
	}
	return atReturn
}

func (step *flowStep) apply(before registerShapes) registerShapes {
	after := before
	var sources shape
	for r := range before {
		if step.Writes.Has(insn.Register(r)) {
			after[r] = unknown
		}
		if step.From.Has(insn.Register(r)) {
			sources |= before[r]
		}
	}
	switch {
	case step.To == insn.NoRegister:
	case step.Bits == 8:
		after[step.To] = step.byteShape(before[step.To], sources)
	case step.Bits >= 32:
		after[step.To] = step.wholeShape(sources)
	}
	return after
}

// byteShape is for an instruction that leaves the rest of its register as it was.
func (step *flowStep) byteShape(old, sources shape) shape {
	const numbers = positive | narrow | wide | lowHalf
	switch {
	case step.Operation == insn.Copied && !step.FromMemory && sources&^(tiny|oneByte) == 0:
		return old
	case step.Operation != insn.Tested && step.Operation != insn.Bounded:
		return unknown
	case old == tiny:
		return tiny
	case step.Operation == insn.Bounded && old&numbers != 0: // gcc masks a larger number so
		return unknown
	}
	return oneByte
}

func (step *flowStep) wholeShape(sources shape) shape {
	computed := narrow
	if step.Bits == 64 {
		computed = wide
	}
	switch {
	case step.Operation == insn.Bounded && step.Limit <= math.MaxUint8:
		return tiny
	case step.Operation == insn.Bounded && step.Limit <= math.MaxInt32:
		return positive
	case step.Operation == insn.Shifted && step.Bits == 64:
		return lowHalf
	case step.Operation != insn.Copied:
		return computed
	}
	if step.FromMemory {
		sources |= computed
	}
	if step.Bits == 32 && sources&(wide|lowHalf) != 0 {
		sources = sources&^(wide|lowHalf) | narrow
	}
	if sources&unset != 0 {
		sources = sources&^unset | unknown
	}
	return sources
}
