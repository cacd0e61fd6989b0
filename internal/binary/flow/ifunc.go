package flow

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// choices is what a resolver mentions.
type choices struct {
	starts []uint64
	vdso   bool
}

// Implementation is a function that an IFUNC's resolver may choose. One without a symbol takes the IFUNC's name.
type Implementation struct {
	elfsym.Symbol
	// Fallback marks one that its siblings pass some calls to. Its hits are calls only where none of them was chosen.
	Fallback bool
}

// IFuncNote says where the hits of an IFUNC's implementations differ from its calls.
type IFuncNote struct {
	Sentence string
	// AnyChoice says that it holds even once the resolver's choice is known.
	AnyChoice bool
	// Inexact is false where the further hits are tail calls of the IFUNC, as from __memset_chk to memset.
	Inexact bool
}

// Implementations returns the functions that an IFUNC's resolver chooses from. No call enters two, fallbacks apart.
func (p *Program) Implementations(ifunc elfsym.Symbol) (implementations []Implementation, notes []IFuncNote, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, nil, fmt.Errorf("%s is chosen at run time, and on %s its implementations cannot be found; "+
			"name one of them, which may need the debug package, or give its offset", ifunc.Name, p.arch.Name)
	}
	found := p.choicesOf(p.regionOf(ifunc), 0)
	switch {
	case len(found.starts) == 0 && found.vdso:
		return nil, nil, fmt.Errorf("%s resolves to the vDSO, which cannot be probed", ifunc.Name)
	case len(found.starts) == 0:
		return nil, nil, fmt.Errorf("%s is chosen at run time, "+
			"and its resolver does not show from what; name one of its implementations", ifunc.Name)
	case found.vdso:
		sentence := ifunc.Name + " normally resolves to the vDSO, " +
			"which cannot be probed: only calls of its fallback are seen."
		notes = append(notes, IFuncNote{Sentence: sentence, Inexact: true})
	}
	for _, start := range found.starts {
		p.implementations[start] = true
	}
	starts, handedTo := p.withoutHandovers(found.starts)
	fallbacks, dropped := p.withoutHandovers(handedTo)
	for _, start := range dropped {
		sentence := fmt.Sprintf("The implementation of %s at %s is left out, as others jump to it: "+
			"on a processor that uses it directly, probe it by that name.", ifunc.Name, p.place(start))
		notes = append(notes, IFuncNote{Sentence: sentence, Inexact: true})
	}
	if sharers, same := p.sharers(ifunc, starts); len(sharers) > 0 {
		sentence := fmt.Sprintf("%s shares code with %s, whose calls can count too.",
			ifunc.Name, strings.Join(sharers, ", "))
		notes = append(notes, IFuncNote{Sentence: sentence, AnyChoice: true, Inexact: same})
	}
	for _, start := range starts {
		implementations = append(implementations, Implementation{Symbol: p.implementation(ifunc, start)})
	}
	for _, start := range fallbacks {
		implementations = append(implementations, Implementation{Symbol: p.implementation(ifunc, start), Fallback: true})
	}
	return implementations, notes, nil
}

func (p *Program) implementation(ifunc elfsym.Symbol, start uint64) elfsym.Symbol {
	r := p.regionAt(start)
	if r != nil && r.named && r.start == start {
		return r.symbol
	}
	symbol := elfsym.Symbol{
		Name: ifunc.Name, Linkage: ifunc.Linkage, Address: elfsym.Address(start), Kind: elfsym.Func, Local: true,
	}
	if r != nil {
		symbol.Size = r.end - start
	}
	return symbol
}

// choicesOf collects the functions whose addresses a resolver takes. An unoptimised one leaves that to a helper.
func (p *Program) choicesOf(resolver *region, depth int) (found choices) {
	const maxDepth = 2
	f := p.analyse(resolver)
	for _, b := range f.parts {
		for _, ref := range p.decoder.References(nil, b.code, b.insts) {
			if i, _ := b.holding(ref.At); b.insts[i].Flow != insn.Next {
				continue
			}
			address := ref.Address
			if ref.Loaded {
				address = p.pointerAt(address)
			}
			if f.partAt(address) == nil && p.startsFunction(address) {
				found.starts = append(found.starts, address)
			}
			text := p.image.bytes(address, 16)
			found.vdso = found.vdso || bytes.HasPrefix(text, []byte("__vdso_")) ||
				bytes.HasPrefix(text, []byte("__kernel_"))
		}
	}
	direct := len(found.starts) > 0
	for _, c := range p.outgoingOf(resolver).callees {
		if r := p.regionAt(c.address); r != nil && depth < maxDepth && (c.tail || !direct) {
			found.starts = append(found.starts, p.choicesOf(r, depth+1).starts...)
		}
	}
	slices.Sort(found.starts)
	found.starts = slices.Compact(found.starts)
	return found
}

func (p *Program) startsFunction(address uint64) bool {
	if !p.image.isCode(address) || p.image.isStub(address) {
		return false
	}
	r := p.regionAt(address)
	return r == nil || r.start == address
}

// handovers returns which of starts the function at start passes its call to, and whether it always does.
func (p *Program) handovers(start uint64, starts []uint64) (to []callee, always bool) {
	r := p.regionAt(start)
	if r == nil {
		r = p.regionOf(elfsym.Symbol{Address: elfsym.Address(start)})
	}
	out := p.outgoingOf(r)
	always = out.unknown == "" && !slices.ContainsFunc(p.analyse(r).parts, func(b *part) bool { return b.has(insn.Return) })
	for _, c := range out.callees {
		if c.address != start && c.bound == "" && slices.Contains(starts, c.address) {
			to = append(to, c)
		} else if c.tail {
			always = false
		}
	}
	return to, always && len(to) > 0
}

// withoutHandovers keeps one end of every jump between implementations. It drops one that always
// jumps, which loses nothing, and otherwise the target, which it returns as dropped.
func (p *Program) withoutHandovers(starts []uint64) (kept, dropped []uint64) {
	for _, start := range starts {
		if to, always := p.handovers(start, starts); !always {
			kept = append(kept, start)
			for _, c := range to {
				dropped = append(dropped, c.address)
			}
		}
	}
	slices.Sort(dropped)
	dropped = slices.Compact(dropped)
	return slices.DeleteFunc(kept, func(start uint64) bool { return slices.Contains(dropped, start) }), dropped
}

// sharers names the other IFUNCs that have an implementation among starts, or one that runs into them.
// Same says that some are of the first kind.
func (p *Program) sharers(ifunc elfsym.Symbol, starts []uint64) (names []string, same bool) {
	seen := map[elfsym.Address]bool{ifunc.Address: true}
	for _, other := range p.symbols() {
		if other.Kind != elfsym.IFunc || seen[other.Address] {
			continue
		}
		seen[other.Address] = true
		choices := p.choicesOf(p.regionOf(other), 0).starts
		shares := slices.ContainsFunc(choices, func(start uint64) bool { return slices.Contains(starts, start) })
		runsInto := slices.ContainsFunc(choices, func(start uint64) bool {
			to, _ := p.handovers(start, starts)
			return slices.ContainsFunc(to, func(c callee) bool { return c.tail })
		})
		if shares || runsInto {
			names = append(names, p.publicName(other))
		}
		same = same || shares
	}
	slices.Sort(names)
	return slices.Compact(names), same
}

// publicName picks, among the aliases of an IFUNC, the one that programs call it by.
func (p *Program) publicName(ifunc elfsym.Symbol) string {
	best := ifunc
	for _, alias := range p.symbols() {
		if alias.Address == ifunc.Address && alias.Kind == elfsym.IFunc &&
			!alias.Local && (best.Local || len(alias.Name) < len(best.Name)) {
			best = alias
		}
	}
	return best.Name
}
