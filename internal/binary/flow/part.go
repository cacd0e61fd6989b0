package flow

import (
	"slices"
	"sort"

	"github.com/uprobe/uprobe/internal/binary/insn"
)

// part is a decoded region.
type part struct {
	*region
	code    []byte
	insts   []insn.Inst
	decoder insn.Decoder
	// live marks the instructions known to be code. The others may be padding, or data that happens to decode.
	live []bool
}

func (p *Program) decode(r *region) *part {
	code := p.image.bytes(r.start, r.end-r.start)
	p.scratch = p.decoder.Sweep(p.scratch[:0], code, r.start)
	p.decoded += len(p.scratch)
	return &part{
		region: r, code: code, insts: slices.Clone(p.scratch), decoder: p.decoder, live: make([]bool, len(p.scratch)),
	}
}

// decodedEnd is the end of the region, or the address of an unknown instruction.
func (b *part) decodedEnd() uint64 {
	if len(b.insts) == 0 {
		return b.start
	}
	return b.insts[len(b.insts)-1].End()
}

// holding returns the index of the instruction that covers address.
func (b *part) holding(address uint64) (i int, ok bool) {
	i = sort.Search(len(b.insts), func(i int) bool { return b.insts[i].Address > address }) - 1
	return i, i >= 0 && address < b.insts[i].End()
}

// landing returns the index of the instruction that a jump to address runs.
func (b *part) landing(address uint64) (i int, ok bool) {
	const lockPrefix = 0xf0
	i, ok = b.holding(address)
	if !ok {
		return 0, false
	}
	// The C library jumps over a lock prefix while a process has one thread.
	start := b.insts[i].Address
	return i, address == start || address == start+1 && b.code[start-b.start] == lockPrefix
}

func (b *part) bytesOf(i int) []byte { return b.code[b.insts[i].Address-b.start:] }

func (b *part) inspect(i int) insn.Detail { return b.decoder.Inspect(b.bytesOf(i), b.insts[i].Address) }

func (b *part) has(flow insn.Flow) bool {
	return slices.ContainsFunc(b.insts, func(inst insn.Inst) bool { return inst.Flow == flow })
}

// isAllCode reports whether the whole region decodes and its branches agree with that decoding, as data would not.
func (p *Program) isAllCode(b *part) bool {
	if b.open || b.decodedEnd() != b.end {
		return false
	}
	for _, inst := range b.insts {
		switch {
		case !inst.Flow.Direct():
		case b.holds(inst.Target):
			if _, ok := b.landing(inst.Target); !ok {
				return false
			}
		case inst.Flow != insn.Call && p.image.segment(inst.Target-1) == nil:
			return false
		}
	}
	return true
}

// fallsOff reports whether control can run past the last instruction. A call there is to a function that never returns.
func (b *part) fallsOff() bool {
	last := len(b.insts) - 1
	if last < 0 || !b.live[last] || b.decodedEnd() != b.end {
		return false
	}
	for last > 0 && b.insts[last].Flow == insn.Next && b.live[last-1] && b.inspect(last).Idle {
		last--
	}
	return b.insts[last].Flow == insn.Next || b.insts[last].Flow == insn.Branch
}
