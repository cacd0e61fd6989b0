package flow

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// OwnLoop is a loop that an inlined copy brought with it.
type OwnLoop struct {
	// StartsFunction says that the function's first instruction is in the loop, which then has no Entrances.
	StartsFunction bool
	// Entrances has one for each way into the loop, but for those through a jump table.
	Entrances []Entrance
	// Sure says that the loop is entered exactly as often as its entrances are passed.
	Sure bool
}

// Entrance is an instruction that leads into a loop from outside.
type Entrance struct {
	Address elfsym.Address
	// Guard is set if it is a branch, and holds when that goes towards the loop.
	Guard *Guard
}

// OwnLoop returns the loop around an address in which own accepts every jump and call, or nil if there is none.
// Other instructions do not count, since compilers mix a caller's into a copy's.
func (g *Paths) OwnLoop(at elfsym.Address, own func(elfsym.Address) bool) *OwnLoop {
	start, ok := g.index[at]
	if !ok {
		return nil
	}
	// Padding that cannot be probed stands for the loop that it leads to.
	for g.steps[start].idle && len(g.steps[start].next) == 1 && !g.isSafe(start) {
		start = g.steps[start].next[0]
	}
	foreign := func(i int) bool { return g.steps[i].Flow != insn.Next && !own(g.steps[i].address()) }
	after := g.reach(g.steps[start].next, forwards, foreign)
	if !after[start] {
		return nil
	}
	inLoop := g.reach([]int{start}, backwards, func(i int) bool { return !after[i] })
	if inLoop[0] {
		return &OwnLoop{StartsFunction: true}
	}
	loop := &OwnLoop{Sure: !g.partial}
	for from := range g.steps {
		edge := slices.IndexFunc(g.steps[from].next, func(to int) bool { return inLoop[to] })
		if edge < 0 || inLoop[from] {
			continue
		}
		entrance, sure := g.entrance(from, g.steps[from].next[edge], inLoop)
		loop.Entrances = append(loop.Entrances, entrance)
		loop.Sure = loop.Sure && sure
	}
	return loop
}

func (g *Paths) isSafe(i int) bool { return g.program.Check(g.steps[i].address()) == nil }

// entrance returns where to probe an edge into a loop, and whether hits there equal passes along the edge.
func (g *Paths) entrance(from, to int, inLoop []bool) (Entrance, bool) {
	// The nops that align a loop are often unsafe to probe.
	for g.steps[from].idle && len(g.steps[from].previous) == 1 && !g.isSafe(from) {
		from, to = g.steps[from].previous[0], from
	}
	step := &g.steps[from]
	entrance := Entrance{Address: step.address()}
	if step.Flow != insn.Branch || len(step.next) == 2 && inLoop[step.next[0]] && inLoop[step.next[1]] {
		return entrance, true
	}
	g.program.mu.Lock()
	defer g.program.mu.Unlock()
	entrance.Guard = g.program.conditionGuard(step.part, step.indexInPart, step.Target == g.steps[to].Address)
	return entrance, entrance.Guard != nil
}
