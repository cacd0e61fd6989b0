package flow

import (
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Paths is the control-flow graph of a function, with a step for each instruction.
// It answers how often a place in the function is reached.
type Paths struct {
	program *Program
	// steps starts with the function's first instruction.
	steps []pathStep
	index map[elfsym.Address]int
	// partial says that edges may be missing, such as those of a switch.
	partial bool
	// selects is asked late, as it disassembles the whole function.
	selects func() bool
}

type pathStep struct {
	insn.Inst
	part           *part
	indexInPart    int
	next, previous []int
	leaves         bool
	// idle steps only pass control to the next instruction, and stores write to memory other than the stack.
	idle, stores bool
	// callee is the name of the function that it calls or jumps to, if that is known.
	callee string
}

func (s *pathStep) address() elfsym.Address { return elfsym.Address(s.Address) }

// idioms are parts of the names of the functions that compilers call in place of a loop.
var idioms = []string{"memset", "memcpy", "memmove", "memchr", "memcmp", "bcmp", "strlen", "wcslen", "calloc"}

// calls reports a call or tail call that the source must have made itself.
func (s *pathStep) calls() bool {
	if slices.ContainsFunc(idioms, func(idiom string) bool { return strings.Contains(s.callee, idiom) }) {
		return false
	}
	return s.Flow == insn.Call || s.Flow == insn.IndirectCall ||
		s.leaves && (s.Flow == insn.Jump || s.Flow == insn.IndirectJump)
}

// Paths returns the control-flow graph of fn.
func (p *Program) Paths(fn elfsym.Symbol) (*Paths, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, p.undecodedMachine("a function's paths cannot be followed")
	}
	f, err := p.called(fn)
	if err != nil {
		return nil, err
	}
	g := &Paths{
		program: p, index: map[elfsym.Address]int{}, partial: f.incomplete != nil || len(f.tables) > 0 || f.takesLabels,
	}
	for b, i := range f.instructions() {
		inst := b.insts[i]
		if p.retriesStackCheck(f, b, i) {
			inst.Flow = insn.Trap // the call starts afresh, so this path counts for nothing
		}
		g.partial = g.partial || inst.Flow == insn.IndirectJump && b.isComputed(i)
		g.index[elfsym.Address(inst.Address)] = len(g.steps)
		g.steps = append(g.steps, p.pathStep(f, b, i, inst))
	}
	if len(g.steps) == 0 {
		return nil, p.undecodable(f.main())
	}
	g.selects = sync.OnceValue(func() bool {
		return slices.ContainsFunc(g.steps, func(step pathStep) bool { return p.decoder.Selects(step.part.bytesOf(step.indexInPart)) })
	})
	g.linkSteps()
	g.linkHandlers()
	return g, nil
}

func (p *Program) pathStep(f *function, b *part, i int, inst insn.Inst) pathStep {
	step := pathStep{Inst: inst, part: b, indexInPart: i}
	if inst.Flow == insn.Next {
		d := b.inspect(i)
		step.idle = d.Idle
		step.stores = d.Known && d.Stores && d.Memory.Base != p.sp && d.Memory.Base != p.framePointer
		return step
	}
	step.idle = inst.Flow == insn.Jump && inst.Target == inst.End()
	to, _ := p.leadsTo(f, b, i)
	step.callee = to.bound
	if to.bound == "" && to.address != 0 {
		if r := p.regionAt(to.address); r != nil {
			step.callee = r.symbol.Name
		}
	}
	return step
}

func (g *Paths) link(from, to int) {
	g.steps[from].next = append(g.steps[from].next, to)
	g.steps[to].previous = append(g.steps[to].previous, from)
}

func (g *Paths) linkSteps() {
	for i := range g.steps {
		step := &g.steps[i]
		if next, ok := g.index[elfsym.Address(step.End())]; ok && step.Flow.Continues() {
			g.link(i, next)
		}
		step.leaves = step.Flow == insn.Return || step.Flow == insn.IndirectJump
		if step.Flow != insn.Jump && step.Flow != insn.Branch {
			continue
		}
		if target, ok := g.index[elfsym.Address(step.Target)]; ok {
			g.link(i, target)
		} else {
			step.leaves = true
		}
	}
}

// linkHandlers lets every call lead to the code that no instruction leads to, as an exception may.
func (g *Paths) linkHandlers() {
	const maxEdges = 1 << 16
	var calls, handlers []int
	for i := range g.steps {
		switch step := &g.steps[i]; {
		case i > 0 && len(step.previous) == 0:
			handlers = append(handlers, i)
		case step.Flow == insn.Call || step.Flow == insn.IndirectCall:
			calls = append(calls, i)
		}
	}
	g.partial = g.partial || len(calls)*len(handlers) > maxEdges
	if g.partial {
		return
	}
	for _, call := range calls {
		for _, handler := range handlers {
			g.link(call, handler)
		}
	}
}

func forwards(s *pathStep) []int  { return s.next }
func backwards(s *pathStep) []int { return s.previous }

// reach marks the steps that edges lead to from the first ones, without entering a step that is barred.
func (g *Paths) reach(first []int, edges func(*pathStep) []int, barred func(int) bool) []bool {
	reached := make([]bool, len(g.steps))
	pending := slices.Clone(first)
	for len(pending) > 0 {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !reached[i] && !barred(i) {
			reached[i] = true
			pending = append(pending, edges(&g.steps[i])...)
		}
	}
	return reached
}

// Once reports whether every call of the function that runs to its end passes an address exactly once.
func (g *Paths) Once(at elfsym.Address) bool {
	step, ok := g.index[at]
	if !ok || g.partial {
		return false
	}
	after := g.reach(g.steps[step].next, forwards, func(int) bool { return false })
	if after[step] {
		return false
	}
	around := g.reach([]int{0}, forwards, func(i int) bool { return i == step })
	returns := g.steps[step].leaves
	var avoidable, forks bool
	for i := range g.steps {
		returns = returns || after[i] && g.steps[i].leaves
		avoidable = avoidable || around[i] && g.steps[i].leaves
		forks = forks || around[i] && len(g.steps[i].next) > 1
	}
	// Where the way on never returns, as in a main that calls exit, any other way may be as good an end.
	return !avoidable && (returns || !forks)
}

// Joins reports whether more than one instruction leads to an address.
func (g *Paths) Joins(at elfsym.Address) bool {
	step, ok := g.index[at]
	return ok && len(g.steps[step].previous) > 1
}

// Selects reports whether the function has a conditional move or the like, which may stand for a branch in its source.
func (g *Paths) Selects() bool { return g.selects() }

// Calls returns the addresses of the calls and tail calls among the instructions that own accepts.
func (g *Paths) Calls(own func(elfsym.Address) bool) (calls []elfsym.Address) {
	for i := range g.steps {
		if step := &g.steps[i]; step.calls() && own(step.address()) {
			calls = append(calls, step.address())
		}
	}
	return calls
}

// Stores returns the addresses of the stores outside the stack among the instructions that own accepts.
func (g *Paths) Stores(own func(elfsym.Address) bool) (stores []elfsym.Address) {
	for i := range g.steps {
		if step := &g.steps[i]; step.stores && own(step.address()) {
			stores = append(stores, step.address())
		}
	}
	return stores
}
