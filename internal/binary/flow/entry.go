package flow

import (
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Point is an instruction that is safe to probe.
type Point struct {
	Address elfsym.Address
	// StackShift is SP at the function's entry less SP here.
	StackShift int64
	// Emulated means that a hit costs one trap rather than two.
	Emulated bool
	// Why gives the reason for a move, or is "".
	Why string
	// Caveat says how hits may differ from calls, or is "". The user must be told.
	Caveat string
}

// Needs says what must be the same at a probe as at the function's first instruction.
type Needs struct {
	// Registers must hold their entry values. SP is covered by StackShift.
	Registers []string
	// Memory forbids passing a store, except one below the entry SP.
	Memory bool
	// EntrySP asks for a StackShift of 0 and an untouched return address, as a kernel return probe does.
	EntrySP bool
	// Cheap allows a move for speed alone.
	Cheap bool
}

// LoopCaveat is the Caveat of an entry that the function jumps back to.
const LoopCaveat = "its first instruction is the head of a loop, so each round counts as a call"

// Entry returns a point that is reached once for each call of fn, unless its Caveat says otherwise.
// It moves from the first instruction if that is unsafe, and past Go's stack check; for speed, only if needs allow.
func (p *Program) Entry(fn elfsym.Symbol, needs Needs) (Point, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		point := Point{Address: fn.Address}
		if p.file.IsGo(fn.Address) {
			point.Caveat = "on " + p.arch.Name + " a call counts again when its stack grows"
		}
		return point, p.checkPlace(uint64(fn.Address))
	}
	f, err := p.called(fn)
	if err != nil {
		return Point{}, err
	}
	w := p.newEntryWalk(f, needs)
	point, err := w.choose()
	if err == nil && point.Address != fn.Address && mayBeAssembly(fn) {
		if landing, found := p.foreignLanding(f, uint64(point.Address)); found {
			w.limit = landing
			point, err = w.choose()
		}
	}
	if err == nil && p.loopsToStart(f) {
		point.Caveat = LoopCaveat
	}
	return point, err
}

// called analyses fn, which must be something that is called.
func (p *Program) called(fn elfsym.Symbol) (*function, error) {
	if err := p.checkPlace(uint64(fn.Address)); err != nil {
		return nil, err
	}
	if fn.Kind == elfsym.Cold {
		return nil, fmt.Errorf("%s is a part of a function, and is never called", p.place(uint64(fn.Address)))
	}
	f := p.analyse(p.regionOf(fn))
	if len(f.main().insts) == 0 {
		return nil, p.undecodable(f.main())
	}
	return f, nil
}

func (p *Program) loopsToStart(f *function) bool {
	if f.tableLeadsToStart {
		return true
	}
	for b, i := range f.instructions() {
		if p.isBackEdge(f, b, i) {
			return true
		}
	}
	return false
}

// entryWalk goes along the straight run of instructions at the start of a function.
type entryWalk struct {
	program *Program
	f       *function
	needs   Needs
	kept    insn.Registers
	// keepsAll is set when a register is needed whose changes are not tracked, such as the flags.
	keepsAll bool
	// first is the index of the first instruction after Go's stack check.
	first int
	// limit is the first address that is reached by other ways than from the start.
	limit uint64
	// Jumps whose targets are unknown may land anywhere that the stack is as deep as at the jump.
	blindInFrame, blindAnywhere bool
}

func (p *Program) newEntryWalk(f *function, needs Needs) *entryWalk {
	w := &entryWalk{
		program: p, f: f, needs: needs, first: p.stackCheckEnd(f),
		limit: f.firstLanding, blindAnywhere: f.incomplete != nil,
	}
	for _, name := range needs.Registers {
		register := p.register(name)
		w.kept.Add(register)
		w.keepsAll = w.keepsAll || register == insn.NoRegister
	}
	// On arm64, tables hold scaled bytes, which are not read, from a label that the function takes.
	if len(f.tables) > 0 && !f.takesLabels {
		return w
	}
	for b, i := range f.instructions() {
		if b.insts[i].Flow != insn.IndirectJump || !f.takesLabels && !b.isComputed(i) {
			continue
		}
		if _, inFrame := p.frameAtJump(b, i); inFrame {
			w.blindInFrame = true
		} else {
			w.blindAnywhere = true
		}
	}
	return w
}

// choose returns the first safe point or, where needs ask for it and there is one, the first emulated point.
func (w *entryWalk) choose() (Point, error) {
	b := w.f.main()
	var chosen *Point
	var shift int64
	var unsafe, obstacle string
	for i, inst := range b.insts {
		obstacle = w.otherArrival(i, shift)
		if obstacle != "" {
			break
		}
		d := b.inspect(i)
		refusal := w.program.refusal(b, i, d)
		if refusal == "" && w.f.isGo && w.program.mayRestart(d) {
			refusal = "the Go runtime runs it again after a preemption"
		}
		if i == w.first {
			unsafe = refusal
		}
		if i >= w.first && refusal == "" && (shift == 0 || !w.needs.EntrySP) {
			here := Point{
				Address: elfsym.Address(inst.Address), StackShift: shift,
				Emulated: d.Emulated, Why: w.why(unsafe, chosen != nil),
			}
			if d.Emulated || !w.needs.Cheap {
				return here, nil
			}
			if chosen == nil {
				chosen = &here
			}
		}
		obstacle = w.obstacle(i, d, shift, chosen != nil)
		if obstacle != "" {
			break
		}
		shift += d.Grows
	}
	switch {
	case chosen != nil:
		return *chosen, nil
	case obstacle == "":
		obstacle = "the function ends"
	}
	if unsafe == "" {
		return Point{}, fmt.Errorf("%s cannot be probed after its stack check, as %s first", w.program.place(b.start), obstacle)
	}
	return Point{}, fmt.Errorf("%s cannot be probed, as %s, and no later place will do, as %s first",
		w.program.quote(b.insts[w.first].Address), unsafe, obstacle)
}

func (w *entryWalk) why(unsafe string, forSpeed bool) string {
	switch {
	case unsafe != "":
		return fmt.Sprintf("`%s` cannot be probed, as %s", w.program.text(w.f.main().insts[w.first].Address), unsafe)
	case w.first > 0:
		return "Go runs the stack check again when the stack grows or the goroutine is preempted"
	case forSpeed:
		return "the kernel emulates this instruction, and would single-step the first"
	}
	return ""
}

// otherArrival says how the i-th instruction may be reached other than from the one before, or is "".
func (w *entryWalk) otherArrival(i int, shift int64) string {
	switch {
	case i == 0:
	case w.f.main().insts[i].End() > w.limit:
		return "a jump lands"
	case i > w.first && (w.blindAnywhere || w.blindInFrame && shift != 0):
		return "an unknown jump may land"
	}
	return ""
}

// obstacle says why a probe cannot move past the i-th instruction, whose detail is d, or is "".
func (w *entryWalk) obstacle(i int, d insn.Detail, shift int64, forSpeed bool) string {
	flow := w.f.main().insts[i].Flow
	onStack := d.Memory.Base == w.program.sp && d.Memory.Index == insn.NoRegister && !d.Memory.Opaque
	belowEntrySP := onStack && d.Memory.Offset+d.Memory.Size <= shift
	mayFault := (d.Loads || d.Stores) && !onStack && (d.Memory.Base != insn.NoRegister || d.Memory.Index != insn.NoRegister)
	switch {
	case flow == insn.Branch && i < w.first:
	case flow != insn.Next:
		return "control may leave"
	case !d.Known:
		return "an instruction with unknown effects comes"
	case d.Writes&w.kept != 0, w.keepsAll && !d.Idle:
		return "a register that is needed changes"
	case w.needs.Memory && d.Stores && !belowEntrySP:
		return "memory that may be needed changes"
	case w.needs.EntrySP && (d.UsesLink ||
		onStack && (d.Loads || d.Stores) && d.Memory.Offset == shift && w.program.arch.ReturnPop != 0):
		return "the return address is used"
	case forSpeed && mayFault && (w.f.isGo || w.needs.Memory || w.kept != 0):
		// Go recovers from a bad pointer; and whoever reads arguments most wants those of the call that crashes.
		return "the call may fault"
	}
	return ""
}
