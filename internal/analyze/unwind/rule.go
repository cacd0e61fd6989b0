package unwind

import (
	"math"

	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// method is a way to get from a frame to its caller.
type method uint8

const (
	stop           method = iota // there is none, for the reason in the rule's status
	byOffsets                    // the CFA and the saved registers are at fixed offsets
	byRow                        // the table's row needs expressions
	byFramePointer               // nothing is known of the function
)

// origin is a set of the ways in which an address can have become a return address.
type origin uint8

const (
	directCall origin = 1 << iota
	indirectCall
	// planted addresses are put on the stack by the kernel for a signal, or by Go for a new goroutine.
	planted
	// functionStart is what makecontext plants at the bottom of a coroutine's stack.
	functionStart
	// unverifiable is for code that cannot be read.
	unverifiable

	anyReturn = directCall | indirectCall | planted | unverifiable
)

// rule is all that unwinding needs to know of one address.
type rule struct {
	method method
	status Status
	origin origin

	// The CFA is at base plus offset.
	base   register
	offset int32
	saved  []savedRegister
	// kept has the registers that have the same value in the caller, unless they are saved.
	kept registerSet
	// link is the register that holds the return address once the saved ones have been loaded.
	link register
	// row is set for byRow.
	row *cfi.Row

	// signed means that the return address may carry a pointer authentication code.
	signed bool
	// signal marks the code that a signal handler returns to.
	signal bool
	// interrupts means that the caller made no call, but was stopped before one of its instructions.
	interrupts bool
	// inferred means that the rule comes from instructions, and holds only if the function was entered by a call.
	inferred bool
	// assumedEntry, unless it is 0, is where the function was taken to start. Its caller must bear that out.
	assumedEntry uint64
	// callee is the target of a direct call before the address.
	callee uint64
}

// savedRegister says that a register of the caller is at an offset from the CFA.
type savedRegister struct {
	register register
	offset   int32
}

func stopRule(status Status) rule { return rule{method: stop, status: status} }

// savedAt returns where a register is saved.
func (r *rule) savedAt(number register) (offset int32, ok bool) {
	for _, s := range r.saved {
		if s.register == number {
			return s.offset, true
		}
	}
	return 0, false
}

// entryRule is the rule at the first instruction of any function, and at its return.
func (m *Machine) entryRule() rule {
	r := rule{method: byOffsets, base: m.sp, offset: int32(m.pushed), kept: m.preserved, link: m.link}
	if m.hasLinkRegister() {
		r.kept |= setOf(m.link)
		r.signed = true
	} else {
		r.saved = []savedRegister{{m.link, -int32(m.pushed)}}
	}
	return r
}

// signalRule is the rule at [Machine.sigreturn], for which only glibc on x86 has a table.
func (m *Machine) signalRule() rule {
	r := rule{method: byOffsets, base: m.sp, offset: m.signalContext, link: m.pc, signal: true, interrupts: true}
	for i, number := range m.signalOrder {
		r.saved = append(r.saved, savedRegister{number, int32(i) * int32(m.wordSize)})
	}
	return r
}

// ruleFromRow condenses a row of a table. Nearly all need only offsets.
func (m *Machine) ruleFromRow(row cfi.Row) rule {
	if row.Outermost {
		return stopRule(Whole)
	}
	if row.ReturnColumn >= cfi.Columns || !row.Computed && row.Register >= cfi.Columns {
		return stopRule(DamagedTable)
	}
	r := rule{
		method: byOffsets, base: register(row.Register), offset: int32(row.Offset),
		link: register(row.ReturnColumn), signed: row.Signed,
	}
	simple := !row.Computed && fitsInt32(row.Offset)
	for i, column := range row.Rules {
		number := register(i)
		switch column.Kind {
		case cfi.Undefined:
		case cfi.Unspecified:
			if m.preserved.has(number) || m.hasLinkRegister() && number == r.link {
				r.kept |= setOf(number)
			}
		case cfi.SameValue:
			r.kept |= setOf(number) &^ setOf(m.pc)
		case cfi.Offset:
			r.saved = append(r.saved, savedRegister{number, int32(column.Operand)})
			r.kept |= setOf(number) & m.preserved // in case it has been popped again
			simple = simple && fitsInt32(column.Operand)
		default:
			r.kept |= setOf(number) & m.preserved
			simple = false
		}
	}
	if !simple {
		r.method, r.row = byRow, new(row)
	}
	return r
}

func fitsInt32(n int64) bool { return math.MinInt32 <= n && n <= math.MaxInt32 }
