package unwind

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// maxSignalFrame is more than the kernel puts on a stack for a signal, even with the largest vector registers.
const maxSignalFrame = 128 << 10

// thread is a sampled thread, whose registers are taken back to those of one caller after another.
// Its methods return [Whole] to say that nothing went wrong.
type thread struct {
	Registers
	process Process
	rules   *ruleCache

	// stack is the copy, which starts at the address stackStart. needed is how much of it was asked for.
	stack      []byte
	stackStart uint64
	needed     uint64
	// floor is an address that the current frame lies at or above.
	floor uint64
	// leftStack means that a signal frame has led to another stack.
	leftStack bool
	// guessed means that a frame pointer has been followed.
	guessed bool
	// failure is why an expression could not be given what it asked for.
	failure Status
}

// place is a frame and the rule that leads on from it.
type place struct {
	Frame
	rule *rule
}

func (t *thread) start(sample *Sample, rules *ruleCache) {
	sp := sample.Registers.values[sample.Registers.machine.sp]
	*t = thread{
		Registers: sample.Registers, process: sample.Process, rules: rules,
		stack: sample.Stack, stackStart: sp, floor: sp,
	}
}

// arrive moves at to an address. It works in place, as copying is slow enough to matter here.
func (t *thread) arrive(at *place, address uint64, afterCall bool) {
	where := t.process.Locate(address)
	at.Address, at.Location = address, where
	at.rule = t.rules.at(t.machine, where, afterCall)
	at.AfterCall = afterCall && !at.rule.signal
}

// step moves at, and the registers, to the caller. If it fails, neither means anything.
func (t *thread) step(at *place) Status {
	switch {
	case at.rule.method == stop:
		return at.rule.status
	case at.rule.method == byFramePointer:
		return t.followFramePointer(at)
	case !at.rule.inferred:
		return t.followRule(at)
	}
	// An interpreter may jump to a function that has a symbol, and lend it its own frame.
	before, from := *t, *at
	status := t.followRule(at)
	entry := from.rule.assumedEntry
	if status == Whole && entry != 0 && (at.File != from.File || at.rule.callee != entry) {
		status = BadReturn
	}
	if status == BadReturn || status == Unmapped || status == OtherStack {
		*t, *at = before, from
		return t.followFramePointer(at)
	}
	return status
}

func (t *thread) followRule(at *place) Status {
	m, r := t.machine, at.rule
	var cfa uint64
	var status Status
	if r.method == byOffsets {
		cfa, status = t.restoreByOffsets(r)
	} else {
		cfa, status = t.restoreByRow(r)
	}
	if status != Whole {
		return status
	}
	if !t.known.has(r.link) {
		return RegisterLost
	}

	// The stack pointer must rise, unless the function has no frame, or a signal moved to another stack.
	sp := t.values[m.sp]
	switch {
	case r.signal:
		t.leftStack = t.leftStack || sp-t.floor > maxSignalFrame
	case sp < t.floor:
		return BadReturn
	}
	t.floor = sp

	address := t.values[r.link]
	if r.interrupts {
		t.pc = address
		t.arrive(at, address, false)
		return Whole
	}
	return t.returnTo(at, address, cfa-m.pushed, r.signed)
}

// returnTo checks a return address, and moves at there. entrySP is 0 if it is not known.
func (t *thread) returnTo(at *place, address, entrySP uint64, signed bool) Status {
	t.arriveSigned(at, address, signed)
	if at.Kind == Trampoline {
		original, ok := t.process.PendingReturn(entrySP)
		if !ok {
			return ReturnProbe
		}
		t.arrive(at, original, true)
	}
	switch {
	case at.Kind == Trampoline:
		return ReturnProbe
	case address == 0:
		return OtherStack // coroutine libraries end their stacks so
	case at.Kind == NotCode:
		return Unmapped
	case at.rule.origin == functionStart:
		return OtherStack
	case at.rule.origin&anyReturn == 0:
		return BadReturn
	}
	t.pc = at.Address
	t.forget(t.machine.link) // the call overwrote it
	return Whole
}

// addressWidths are the sizes that arm64 kernels give to user addresses. A signature fills the bits above.
var addressWidths = [...]uint{48, 47, 42, 39, 36}

// arriveSigned is [thread.arrive] for a return address that may carry a pointer authentication code.
func (t *thread) arriveSigned(at *place, address uint64, signed bool) {
	t.arrive(at, address, true)
	if !signed {
		return
	}
	for _, width := range addressWidths {
		if at.Kind == NotCode && at.Address>>width != 0 {
			t.arrive(at, address&(1<<width-1), true)
		}
	}
}

func (t *thread) restoreByOffsets(r *rule) (cfa uint64, status Status) {
	cfa, status = t.frameAddress(r)
	if status != Whole {
		return 0, status
	}
	t.known &= r.kept
	t.set(t.machine.sp, cfa)
	for _, s := range r.saved {
		address := cfa + uint64(s.offset)
		// This is what restore comes to nearly every time, without the cost of two calls.
		if offset := address - t.stackStart; t.machine.wordSize == 8 && offset < uint64(max(len(t.stack)-7, 0)) {
			t.set(s.register, binary.LittleEndian.Uint64(t.stack[offset:]))
			t.needed = max(t.needed, offset+8)
			continue
		}
		if status := t.restore(r, s.register, address); status != Whole {
			return 0, status
		}
	}
	return cfa, Whole
}

// frameAddress returns a CFA that is at an offset from a register.
func (t *thread) frameAddress(r *rule) (uint64, Status) {
	m := t.machine
	if t.known.has(r.base) {
		return t.values[r.base] + uint64(r.offset), Whole
	}
	// On arm64 a frame pointer does not give the caller's stack pointer. But it does give the caller's own frame
	// pointer, which points to where that saved the one before it.
	offset, saved := r.savedAt(m.fp)
	if t.guessed && r.base == m.sp && saved && t.known.has(m.fp) {
		cfa := t.values[m.fp] - uint64(offset)
		if cfa-uint64(r.offset) >= t.floor && t.holdsNoReturnAddress(t.floor, t.values[m.fp]) {
			return cfa, Whole
		}
	}
	return 0, RegisterLost
}

// restore loads a register from where it was saved. Only the return address cannot be done without.
func (t *thread) restore(r *rule, number register, address uint64) Status {
	value, status := t.load(address, t.machine.wordSize)
	switch {
	case status == Whole:
		t.set(number, value)
	case number == r.link:
		return status
	case address < t.stackStart && !r.signal:
		// Tables do not bother to say that an epilogue has popped a register. It has its old value again.
	default:
		t.forget(number)
	}
	return Whole
}

func (t *thread) restoreByRow(r *rule) (cfa uint64, status Status) {
	if r.row.Computed {
		cfa, status = t.evaluate(r.row.Expression)
	} else {
		cfa, status = t.register(r.row.Register)
		cfa += uint64(r.row.Offset)
	}
	if status != Whole {
		return 0, status
	}
	// Every rule speaks of the registers as they are before any of them is restored.
	var results [cfi.Columns]uint64
	var failures [cfi.Columns]Status
	for i, column := range r.row.Rules {
		switch column.Kind {
		case cfi.Offset, cfi.ValOffset:
			results[i] = cfa + uint64(column.Operand)
		case cfi.Register:
			results[i], failures[i] = t.register(uint64(column.Operand))
		case cfi.Expression, cfi.ValExpression:
			results[i], failures[i] = t.evaluate(column.Expression, cfa)
		}
	}
	if failures[r.link] != Whole {
		return 0, failures[r.link]
	}
	t.known &= r.kept
	t.set(t.machine.sp, cfa)
	for i, column := range r.row.Rules {
		number := register(i)
		switch {
		case failures[i] != Whole:
			t.forget(number)
		case column.Kind == cfi.Expression && !r.signal && number != r.link && results[i]-t.floor >= cfa-t.floor:
			// gcc goes on giving slots by the frame pointer of a realigned stack after that has been popped. They
			// then lie outside the frame, and the registers have their old values again.
		case column.Kind == cfi.Offset, column.Kind == cfi.Expression:
			if status := t.restore(r, number, results[i]); status != Whole {
				return 0, status
			}
		case column.Kind == cfi.ValOffset, column.Kind == cfi.Register, column.Kind == cfi.ValExpression:
			t.set(number, results[i])
		}
	}
	return cfa, Whole
}

// load reads a number of up to eight bytes from the copy of the stack.
func (t *thread) load(address, size uint64) (uint64, Status) {
	offset := address - t.stackStart
	outside := offset > math.MaxInt32-size
	switch {
	case t.leftStack && (outside || offset+size > uint64(len(t.stack))):
		return 0, OtherStack
	case outside:
		return 0, BadReturn
	}
	t.needed = max(t.needed, offset+size)
	if offset+size > uint64(len(t.stack)) {
		return 0, CopyTooSmall
	}
	if size == 8 {
		return binary.LittleEndian.Uint64(t.stack[offset:]), Whole
	}
	var word [8]byte
	copy(word[:size], t.stack[offset:])
	return binary.LittleEndian.Uint64(word[:]), Whole
}

func (t *thread) register(number uint64) (uint64, Status) {
	switch {
	case number == uint64(t.machine.pc):
		return t.pc, Whole
	case number < cfi.Columns && t.known.has(register(number)):
		return t.values[number], Whole
	}
	return 0, RegisterLost
}

func (t *thread) evaluate(expression []byte, initial ...uint64) (uint64, Status) {
	t.failure = DamagedTable // unless the thread is to blame
	value, err := t.machine.format().Evaluate(expression, t, initial...)
	if err != nil {
		return 0, t.failure
	}
	return value, Whole
}

// Register is for [cfi.Thread].
func (t *thread) Register(number uint64) (uint64, error) { return t.answer(t.register(number)) }

// Load is for [cfi.Thread].
func (t *thread) Load(address uint64, size int) (uint64, error) {
	return t.answer(t.load(address, uint64(size)))
}

var errUnavailable = errors.New("the sample does not hold the value")

func (t *thread) answer(value uint64, status Status) (uint64, error) {
	if status != Whole {
		t.failure = status
		return 0, errUnavailable
	}
	return value, nil
}
