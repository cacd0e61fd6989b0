package flow

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Exit is an instruction that leaves a function.
type Exit struct {
	Point
	// Tail means that it leaves for another function, so there is no result yet.
	Tail bool
	// To is where a tail jump goes.
	To Destination
	// Pushed marks a tail jump that follows a push. V8's builtins add arguments for the next function in this way,
	// with a copy of the return address on top.
	Pushed bool
	// Loop marks a jump back to the function's own first instruction.
	Loop bool
	// Guard is set if it leaves only sometimes.
	Guard *Guard
	// Shared says that other code may jump into the function's middle, and so leave here without passing its entry.
	Shared bool
}

// Guard tells from one word whether an instruction is about to leave its function.
type Guard struct {
	From fetch.Expr
	// For a conditional jump: gather these Bits of the word, the first lowest, into an index into Truth.
	// For one that compares a register with zero, the index is 1 if the word has any of the NonZero bits.
	Bits    []uint8
	NonZero uint64
	Truth   uint64
	// For an indirect jump: it leaves unless the word, less the load bias, is in one of these half-open ranges.
	Inside [][2]uint64
}

// Masks returns, for a conditional jump, the bits of the word that each bit of the index stands for. It is empty for an indirect one.
func (g *Guard) Masks() (masks []uint64) {
	if g.NonZero != 0 {
		return []uint64{g.NonZero}
	}
	for _, bit := range g.Bits {
		masks = append(masks, 1<<bit)
	}
	return masks
}

// Exits returns every way out of fn, those in its cold parts included, or an error if one cannot be found or probed.
// A function that never returns has none. A jump back to the first instruction is among them, marked Loop,
// as a probe on the entry fires again after it.
func (p *Program) Exits(fn elfsym.Symbol) ([]Exit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, p.undecodedMachine("a function's exits cannot be found")
	}
	f, err := p.called(fn)
	if err != nil {
		return nil, err
	}
	if f.incomplete != nil {
		return nil, fmt.Errorf("its exits cannot all be found: %w", f.incomplete)
	}
	var exits []Exit
	for b, i := range f.instructions() {
		fallsOff := i == len(b.insts)-1 && b.fallsOff() && f.partAt(b.end) == nil
		if b.insts[i].Flow == insn.Next && !fallsOff {
			continue
		}
		exit, err := p.exitAt(f, b, i, fallsOff)
		if exit != nil {
			exit.Pushed = exit.Tail && !exit.Loop && exit.StackShift == 0 && b.pushesBefore(i)
			err = p.placeExit(f, b, i, exit)
		}
		if err != nil {
			return nil, err
		}
		if exit != nil {
			exits = append(exits, *exit)
		}
	}
	if len(exits) > 0 && !f.isGo && mayBeAssembly(fn) {
		_, shared := p.foreignLanding(f, f.main().decodedEnd()-1)
		for i := range exits {
			exits[i].Shared = shared
		}
		if shared {
			exits[0].Caveat = "other code may jump into its middle, and then leaves by its exits too"
		}
	}
	return exits, nil
}

// exitAt returns nil if the i-th instruction of b never leaves f.
func (p *Program) exitAt(f *function, b *part, i int, fallsOff bool) (*Exit, error) {
	switch inst := b.insts[i]; inst.Flow {
	case insn.Return:
		return &Exit{}, nil
	case insn.IndirectJump:
		return p.indirectExit(f, b, i)
	case insn.Call:
		if b.holds(inst.Target) && inst.Target != b.start && inst.Target != inst.End() {
			return nil, fmt.Errorf("its exits cannot be told from the returns of %s", p.quote(inst.Address))
		}
	case insn.Next, insn.Jump, insn.Branch:
		return p.directExit(f, b, i, fallsOff)
	}
	return nil, nil
}

func (p *Program) directExit(f *function, b *part, i int, fallsOff bool) (*Exit, error) {
	inst := b.insts[i]
	loops := p.isBackEdge(f, b, i)
	jumpsOut := inst.Flow != insn.Next && f.partAt(inst.Target) == nil || p.callsItself(f, b, i)
	if !jumpsOut && !loops && !fallsOff {
		return nil, nil
	}
	exit := &Exit{Tail: true}
	if frame, inFrame := p.frameAtJump(b, i); inFrame {
		switch {
		case !jumpsOut || slices.ContainsFunc(f.parts, func(own *part) bool { return inst.Target == own.end }): // compilers send what cannot happen to the end
			return nil, nil
		case !p.onSP(frame):
			return nil, fmt.Errorf("%s leaves with a frame of unknown size", p.quote(inst.Address))
		}
		exit.StackShift = frame.Offset - p.arch.EntryCFA
	} else if jumpsOut && !p.isTailCall(b, i) {
		return nil, uncheckablef("%s may be a tail call or lead to a part of the function that has no name", p.quote(inst.Address))
	}
	switch {
	case fallsOff && jumpsOut: // it leaves either way, for one of two places
		return exit, nil
	case fallsOff:
		exit.To = p.directDestination(p.pastPadding(b.end))
	case loops:
		exit.Loop = true
	default:
		exit.To = p.directDestination(inst.Target)
	}
	if inst.Flow != insn.Branch {
		return exit, nil
	}
	exit.Guard = p.conditionGuard(b, i, !fallsOff)
	if exit.Guard != nil {
		return exit, nil
	}
	if exit.Loop {
		return nil, nil // the call still ends at its real exits
	}
	return nil, fmt.Errorf("%s leaves on a condition that a probe cannot read", p.quote(inst.Address))
}

// pushesBefore reports whether the last change to SP on the way to the i-th instruction made the stack deeper.
func (b *part) pushesBefore(i int) bool {
	for j := range b.leadingTo(i) {
		if grows := b.inspect(j).Grows; grows != 0 {
			return grows > 0
		}
	}
	return false
}

// isTailCall judges a jump out of b where no frame is described as still in place.
func (p *Program) isTailCall(b *part, i int) bool {
	target := b.insts[i].Target
	if b.described || p.regionAt(target) != nil || p.image.isStub(target) || !b.has(insn.Call) && !b.has(insn.IndirectCall) {
		return true
	}
	for j := range b.leadingTo(i) {
		if b.inspect(j).Grows < 0 {
			return true
		}
	}
	return false
}

// conditionGuard holds when a branch is taken, or when it is not.
func (p *Program) conditionGuard(b *part, i int, taken bool) *Guard {
	condition, ok := p.decoder.Condition(b.bytesOf(i))
	if !ok {
		return nil
	}
	guard := &Guard{From: fetch.Expr{Base: p.arch.Flags}, Bits: condition.Bits, NonZero: condition.NonZero, Truth: condition.Truth}
	if condition.Register != insn.NoRegister {
		guard.From.Base, _ = p.arch.Register(uint64(condition.Register))
	}
	if !taken {
		guard.Truth ^= 1<<(1<<len(guard.Masks())) - 1
	}
	return guard
}

// indirectExit leaves the verdict to a guard wherever one can read the target.
func (p *Program) indirectExit(f *function, b *part, i int) (*Exit, error) {
	if _, inFrame := p.frameAtJump(b, i); inFrame {
		return nil, nil
	}
	d := b.inspect(i)
	mayStay := len(f.tables) > 0 || f.takesLabels
	if d.Untracked && mayStay {
		return nil, nil
	}
	if from, ok := p.jumpTarget(d); ok {
		guard := &Guard{From: from}
		for _, part := range f.parts {
			guard.Inside = append(guard.Inside, [2]uint64{part.start, part.end})
		}
		guard.Inside[0][0]++ // a jump to the start is another call
		return &Exit{Tail: true, To: p.indirectDestination(d), Guard: guard}, nil
	}
	if !mayStay || d.Memory.Index == insn.NoRegister && d.Memory.Base == insn.NoRegister {
		return &Exit{Tail: true, To: p.indirectDestination(d)}, nil
	}
	if table, ok := b.tableOf(i, d.Memory); ok {
		if slices.Contains(f.tables, table) {
			return nil, nil
		}
		return &Exit{Tail: true}, nil
	}
	if f.isGo && d.Memory.Index != insn.NoRegister {
		return nil, nil
	}
	return nil, fmt.Errorf("%s may be a switch or a tail call", p.quote(b.insts[i].Address))
}

// jumpTarget expresses where an indirect jump goes, if the kernel can fetch that.
func (p *Program) jumpTarget(d insn.Detail) (fetch.Expr, bool) {
	if d.Via != insn.NoRegister {
		name, ok := p.arch.Register(uint64(d.Via))
		return fetch.Expr{Base: name}, ok
	}
	// A guard's word has eight bytes.
	if d.Memory.Base == insn.NoRegister || d.Memory.Index != insn.NoRegister || d.Memory.Opaque || p.arch.WordSize != 8 {
		return fetch.Expr{}, false
	}
	name, ok := p.arch.Register(uint64(d.Memory.Base))
	return fetch.Expr{Base: name}.Load(d.Memory.Offset), ok
}

// placeExit puts exit on the i-th instruction of b or, if that cannot be probed, on the one before.
func (p *Program) placeExit(f *function, b *part, i int, exit *Exit) error {
	d := b.inspect(i)
	why := p.refusal(b, i, d)
	if why == "" {
		exit.Address, exit.Emulated = elfsym.Address(b.insts[i].Address), d.Emulated
		return nil
	}
	// The one before can stand for a return, or for a jump whose condition and target no probe has to read.
	unconditional := exit.Guard == nil && (!exit.Tail || exit.To.Pointer == nil) && exit.StackShift == 0
	if unconditional && i > 0 && p.standsForExit(f, b, i-1, !exit.Tail && !exit.Loop) {
		exit.Address, exit.StackShift = elfsym.Address(b.insts[i-1].Address), -b.inspect(i-1).Grows
		exit.Why = fmt.Sprintf("`%s` cannot be probed, as %s", p.text(b.insts[i].Address), why)
		return nil
	}
	return fmt.Errorf("its exit %s cannot be probed, as %s", p.quote(b.insts[i].Address), why)
}

// standsForExit reports whether the i-th instruction is the only way to the exit after it, and leaves any results alone.
func (p *Program) standsForExit(f *function, b *part, i int, hasResults bool) bool {
	d := b.inspect(i)
	if !b.live[i] || b.insts[i].Flow != insn.Next || !d.Known || d.Stores || p.refusal(b, i, d) != "" {
		return false
	}
	for _, name := range slices.Concat(p.arch.C.Results, p.arch.Go.Results) {
		if hasResults && d.Writes.Has(p.register(name)) {
			return false
		}
	}
	for other, j := range f.instructions() {
		inst := other.insts[j]
		if inst.Target == b.insts[i].End() || inst.Flow == insn.IndirectJump && d.Grows == 0 {
			return false
		}
	}
	return true
}
