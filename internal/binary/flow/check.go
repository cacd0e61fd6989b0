package flow

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// Check returns nil if an instruction starts at the address and every kernel runs it properly under a probe.
// Where that cannot be told, the error matches ErrUncheckable.
func (p *Program) Check(at elfsym.Address) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.check(uint64(at))
}

func (p *Program) check(address uint64) error {
	if err := p.checkPlace(address); err != nil {
		return err
	}
	r := p.regionAt(address)
	if p.decoder == nil {
		if r != nil && r.named && r.start == address {
			return nil
		}
		return p.undecodedMachine("only the start of a function can be checked")
	}
	if r == nil {
		r = p.unsizedAt(address)
	}
	if r == nil {
		return uncheckablef("no symbol or frame description covers @%#x, "+
			"so it may be data or the middle of an instruction", address)
	}
	f := p.analyse(r)
	b := f.main()
	i, ok := b.holding(address)
	switch {
	case !ok && address >= b.decodedEnd():
		return p.undecodable(b)
	case b.insts[i].Flow == insn.Data:
		return fmt.Errorf("%s holds a constant, not an instruction%s", p.place(address), p.suggestNear(b, i))
	case f.overlaps && address != b.start, !b.live[i] && f.incomplete != nil:
		return f.incomplete
	case !b.live[i]:
		return uncheckablef("nothing is seen to reach %s, so it may be padding or data", p.place(address))
	case b.insts[i].Address != address:
		return fmt.Errorf("%s is inside the instruction %s, and a probe there would crash the program%s",
			p.place(address), p.quote(b.insts[i].Address), p.suggestNear(b, i))
	}
	if why := p.refusal(b, i, b.inspect(i)); why != "" {
		return fmt.Errorf("%s cannot be probed, as %s%s", p.quote(address), why, p.suggestNear(b, i))
	}
	return nil
}

// checkPlace makes the checks that need no decoding.
func (p *Program) checkPlace(address uint64) error {
	segment, err := p.file.Segment(elfsym.Address(address))
	if err != nil {
		return err
	}
	if segment.Flags&elf.PF_W != 0 {
		return errors.New("its code is in a writable segment, where the kernel puts no breakpoints")
	}
	if alignment := uint64(p.arch.Alignment); address%alignment != 0 {
		return fmt.Errorf("@%#x is inside an instruction, as on %s each starts at a multiple of %d",
			address, p.arch.Name, alignment)
	}
	if p.decoder == nil {
		const longestInstruction = 8 // on any machine without a decoder
		if why := p.relocationRefusal(address, address+longestInstruction); why != "" {
			return fmt.Errorf("%s cannot be probed, as %s", p.place(address), why)
		}
	}
	return nil
}

func (p *Program) undecodedMachine(consequence string) error {
	return uncheckablef("%s instructions are not decoded, so %s", p.arch.Name, consequence)
}

// suggestNear names the closest safe places up to and after the i-th instruction.
func (p *Program) suggestNear(b *part, i int) string {
	var places []string
	for _, search := range [2]struct{ from, step int }{{i, -1}, {i + 1, 1}} {
		for j := search.from; j >= 0 && j < len(b.insts); j += search.step {
			if b.live[j] && p.refusal(b, j, b.inspect(j)) == "" {
				places = append(places, p.place(b.insts[j].Address))
				break
			}
		}
	}
	if len(places) == 0 {
		return ""
	}
	return "; try " + strings.Join(places, " or ")
}

// refusal says why the i-th instruction, whose detail is d, must not be probed, or is "".
func (p *Program) refusal(b *part, i int, d insn.Detail) string {
	if d.Refusal != "" {
		return d.Refusal
	}
	if p.arch.FixedWidth && b.inExclusiveSequence(i) {
		return "a trap between an exclusive load and its store makes the program retry for ever"
	}
	inst := b.insts[i]
	if p.shadowStacks && (inst.Flow == insn.Call || inst.Flow == insn.IndirectCall) {
		return "the program may have a shadow stack, which many kernels do not update for a probed call"
	}
	if why := p.relocationRefusal(inst.Address, inst.End()); why != "" {
		return why
	}
	for _, section := range p.criticalSections() {
		if section[0] <= inst.Address && inst.Address < section[1] {
			return "a trap in a restartable sequence makes the program retry for ever"
		}
	}
	return ""
}

// inExclusiveSequence reports whether an exclusive store can follow the i-th instruction with no exclusive load between.
func (b *part) inExclusiveSequence(i int) bool {
	// The architecture promises progress only to a sequence within 128 bytes.
	const maxLength = 32
	seen := map[int]bool{}
	var reachesStore func(j, length int) bool
	reachesStore = func(j, length int) bool {
		if j >= len(b.insts) || length > maxLength || seen[j] {
			return false
		}
		seen[j] = true
		inst, d := b.insts[j], b.inspect(j)
		if d.OpensExclusive || d.ClosesExclusive {
			return d.ClosesExclusive
		}
		if (inst.Flow == insn.Next || inst.Flow == insn.Branch) && reachesStore(j+1, length+1) {
			return true
		}
		target, inside := b.landing(inst.Target)
		return inside && inst.Flow != insn.Call && reachesStore(target, length+1)
	}
	return reachesStore(i, 0)
}

// readCriticalSections lists the restartable sequences that the file declares, as in linux/rseq.h.
func (p *Program) readCriticalSections() (sections [][2]uint64) {
	const descriptorSize, startField, lengthField = 32, 8, 16
	s := p.file.ELF().Section("__rseq_cs")
	if s == nil {
		return nil
	}
	at := s.Addr
	data := p.image.bytes(s.Addr, s.Size)
	for ; len(data) >= descriptorSize; data, at = data[descriptorSize:], at+descriptorSize {
		start := p.pointerAt(at + startField)
		sections = append(sections, [2]uint64{start, start + p.arch.Order.Uint64(data[lengthField:])})
	}
	return sections
}
