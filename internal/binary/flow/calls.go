package flow

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
)

// maxCallees bounds the functions that are followed from one.
const maxCallees = 256

// callee is a function that another calls or jumps to.
type callee struct {
	// address is 0 for a function in another file.
	address uint64
	// bound is the name by which the loader finds it, or "" for a direct call.
	bound string
	tail  bool
}

// outgoing is what a function can lead to.
type outgoing struct {
	name    string
	callees []callee
	// unknown says what else it does that hides where control goes, or is "".
	unknown string
}

// harmless lists library functions that call no code of the program's, or that end the process.
var harmless = []string{
	"abort", "__assert_fail", "__chk_fail", "__stack_chk_fail", "__stack_chk_fail_local",
	"__errno_location", "__ctype_b_loc", "__ctype_tolower_loc", "__ctype_toupper_loc",
	"bcmp", "memchr", "memcmp", "memcpy", "memmove", "mempcpy", "memrchr", "memset",
	"__memcpy_chk", "__memmove_chk", "__memset_chk", "__strcpy_chk",
	"stpcpy", "strcasecmp", "strcat", "strchr", "strcmp", "strcpy", "strcspn", "strlen",
	"strncasecmp", "strncmp", "strncpy", "strnlen", "strpbrk", "strrchr", "strspn", "strstr",
}

func (p *Program) outgoingOf(r *region) *outgoing {
	if out, ok := p.outgoing[r.start]; ok {
		return out
	}
	f := p.analyse(r)
	out := &outgoing{name: r.symbol.Linkage}
	if f.incomplete != nil {
		out.unknown = "has code that cannot be followed"
	}
	for b, i := range f.instructions() {
		to, unknown := p.leadsTo(f, b, i)
		if out.unknown == "" {
			out.unknown = unknown
		}
		if (to.address != 0 || to.bound != "") && !slices.Contains(out.callees, to) {
			out.callees = append(out.callees, to)
		}
	}
	for _, b := range f.parts {
		if b.fallsOff() && f.partAt(b.end) == nil {
			out.callees = append(out.callees, callee{address: p.pastPadding(b.end), tail: true})
		}
	}
	p.outgoing[r.start] = out
	return out
}

// pastPadding returns the address of the first instruction from at on that does something, or that starts a function.
func (p *Program) pastPadding(at uint64) uint64 {
	const maxPadding = 64
	for _, inst := range p.decoder.Sweep(nil, p.image.bytes(at, maxPadding+insn.MaxSize), at) {
		if p.regionAt(inst.Address) != nil ||
			!p.decoder.Inspect(p.image.bytes(inst.Address, insn.MaxSize), inst.Address).Idle {
			return inst.Address
		}
	}
	return at
}

// leadsTo returns the function that the i-th instruction of b passes control to, or why that is unknown.
func (p *Program) leadsTo(f *function, b *part, i int) (to callee, unknown string) {
	inst := b.insts[i]
	to.tail = inst.Flow != insn.Call && inst.Flow != insn.IndirectCall
	switch inst.Flow {
	case insn.Next:
		if b.inspect(i).ReplacesSP {
			unknown = "may switch stacks"
		}
	case insn.SystemCall:
		unknown = "makes a system call, in which a thread can be cancelled"
	case insn.Call, insn.Jump, insn.Branch:
		switch {
		case inst.Target != f.main().start && f.partAt(inst.Target) != nil, p.retriesStackCheck(f, b, i):
		case !p.image.isStub(inst.Target):
			to.address = inst.Target
		default:
			to.bound, to.address = p.stubTarget(inst.Target)
			if to.bound == "" {
				unknown = "calls a function that is chosen at run time"
			}
		}
	case insn.IndirectCall, insn.IndirectJump:
		if d := b.inspect(i); d.Loads && d.Memory.Base == insn.NoRegister && d.Memory.Index == insn.NoRegister {
			to.bound, to.address = p.boundAt(uint64(d.Memory.Offset))
		}
		if _, inFrame := p.frameAtJump(b, i); to.bound == "" && (!to.tail || !inFrame) {
			unknown = "calls through a pointer"
		}
	}
	return to, unknown
}

// MayUnwind says how an exception or a switch of stacks might pass through fn.
// It returns "" only if every function that fn can reach is known, and none does either.
func (p *Program) MayUnwind(fn elfsym.Symbol) (why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.file.IsGo(fn.Address):
		return "the Go runtime walks and moves its stack"
	case p.decoder == nil:
		return "what it calls cannot be seen on " + p.arch.Name
	}
	queue := []*region{p.regionOf(fn)}
	seen := map[uint64]bool{uint64(fn.Address): true}
	for next := 0; next < len(queue); next++ {
		out := p.outgoingOf(queue[next])
		if next > 0 && slices.Contains(harmless, out.name) {
			continue
		}
		why = out.unknown
		for _, c := range out.callees {
			switch {
			case why != "", slices.Contains(harmless, c.bound):
			case c.bound != "":
				why = "calls " + c.bound
			case seen[c.address]:
			case p.regionAt(c.address) == nil:
				why = "calls code of unknown extent"
			case len(queue) == maxCallees:
				return fmt.Sprintf("it can reach more than %d functions", maxCallees)
			default:
				seen[c.address] = true
				queue = append(queue, p.regionAt(c.address))
			}
		}
		if why != "" && next > 0 {
			return fmt.Sprintf("it can reach %s, which %s", p.place(queue[next].start), why)
		} else if why != "" {
			return "it " + why
		}
	}
	return ""
}

// Recursive reports whether direct calls are seen to lead from fn back to it.
func (p *Program) Recursive(fn elfsym.Symbol) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return false
	}
	queue := []*region{p.regionOf(fn)}
	seen := map[uint64]bool{0: true}
	for next := 0; next < len(queue); next++ {
		for _, c := range p.outgoingOf(queue[next]).callees {
			if c.address == uint64(fn.Address) {
				return true
			}
			if seen[c.address] || len(queue) == maxCallees {
				continue
			}
			seen[c.address] = true
			if r := p.regionAt(c.address); r != nil {
				queue = append(queue, r)
			}
		}
	}
	return false
}
