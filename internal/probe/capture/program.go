package capture

import (
	"fmt"
	"math"
	"slices"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
)

// The registers that last across calls.
const (
	// userRegs points to the thread's registers.
	userRegs = asm.R6
	// message points to the one that is being written.
	message = asm.R7
	// word holds the value of an expression.
	word = asm.R8
	// ending has a bit for each capture whose call may be ending.
	ending = asm.R9
)

const wordSize = 8

// The program's stack, as offsets from its frame pointer.
const (
	slotTime    = -8
	slotThread  = -16
	slotLoaded  = -24
	slotLength  = -32
	slotSiteSP  = -40
	slotSiteIP  = -48
	slotStackHi = -56

	// The key of a call is its thread or its process and goroutine, its stack position, and its capture.
	slotKey       = slotStackHi - KeySize
	slotTask      = slotKey
	slotGoroutine = slotKey + 8
	slotPosition  = slotKey + 16
	slotCapture   = slotKey + 24

	// What is kept of a call is the bounds of its goroutine's stack, and then its words.
	slotValue       = slotKey - ValueSize
	slotKeptStackLo = slotValue
	slotKeptStackHi = slotValue + 8
	slotKeptWords   = slotValue + 16
)

// KeySize and ValueSize are those of the map of open calls.
const (
	KeySize   = 4 * wordSize
	ValueSize = (2 + compile.MaxKeptWords) * wordSize
)

// Environment is what the programs of a run are linked with.
type Environment struct {
	// Calls is a hash map of the open calls, and Ring a ring buffer.
	Calls, Ring asm.Map
	// Dropped is an array of one u64, which counts the messages that the ring had no room for.
	Dropped asm.Map
	// WakeBytes is how full the ring gets before its reader is woken.
	WakeBytes int
	// ThreadPointer is the offset of the thread pointer in the kernel's task_struct, or 0 if that is unknown.
	ThreadPointer int
}

// writer writes one program.
type writer struct {
	Environment
	plan   *Plan
	code   asm.Program
	labels int
	// kept lists the words that the current call's entry kept, and hasGoroutine says that its stack can move.
	kept         []string
	hasGoroutine bool
}

// Program returns the code for one of the plan's events.
func (p *Plan) Program(event *Event, environment Environment) asm.Program {
	const done, exits = "done", "exits"
	w := &writer{Environment: environment, plan: p}
	w.hasGoroutine = slices.ContainsFunc(event.spots, func(s *spot) bool { return s.probe.Goroutine })
	w.add(asm.Mov(userRegs, asm.R1),
		asm.Call(asm.KtimeGetNs), asm.Store(asm.U64, asm.FP, slotTime, asm.R0),
		asm.Call(asm.GetCurrentPidTgid), asm.Store(asm.U64, asm.FP, slotThread, asm.R0))
	var ends uint64
	for _, s := range event.spots {
		ends |= s.ends
	}
	if event.Return {
		w.locateCall(event.spots[0].exit, done, -p.arch.ReturnPop)
		w.add(asm.Mov64(ending, ends))
	} else {
		for _, s := range event.spots {
			w.spot(s, exits, done)
		}
		w.add(asm.Goto(done), asm.Label(exits))
	}
	for _, c := range p.atExits {
		if ends&p.bit(c) != 0 {
			w.endCall(c)
		}
	}
	w.add(asm.Label(done), asm.Mov(asm.R0, 0), asm.Exit())
	return w.code
}

func (w *writer) add(code ...asm.Instruction) { w.code = append(w.code, code...) }

func (w *writer) comment(format string, args ...any) {
	w.add(asm.Comment(fmt.Sprintf(format, args...)))
}

// label returns a name that no other has.
func (w *writer) label(purpose string) string {
	w.labels++
	return fmt.Sprint(purpose, w.labels)
}

// pointTo makes dst point offset bytes past base.
func (w *writer) pointTo(dst, base asm.Reg, offset int) {
	w.add(asm.Mov(dst, base))
	w.increase(dst, int64(offset))
}

// increase adds a constant of any size to a register other than R0.
func (w *writer) increase(r asm.Reg, n int64) {
	switch {
	case n < math.MinInt32 || n > math.MaxInt32:
		w.add(asm.Mov64(asm.R0, uint64(n)), asm.ALU(r, asm.Add, asm.R0))
	case n != 0:
		w.add(asm.ALU(r, asm.Add, int(n)))
	}
}

// spot writes the work at one instruction, which the program passes over at any other.
func (w *writer) spot(s *spot, exits, done string) {
	elsewhere := w.label("elsewhere")
	w.comment("at offset %s, in %s", s.probe.Offset, s.probe.Site.Name)
	w.register(asm.R0, w.plan.arch.IP)
	w.add(asm.ALU(asm.R0, asm.And, model.PageSize-1), asm.If(asm.R0, asm.Ne, s.pageOffset(), elsewhere))
	for _, start := range s.starts {
		w.register(word, w.plan.arch.IP)
		w.increase(word, int64(start.probe.Site.Address-start.probe.Address))
		w.add(asm.Store(asm.U64, asm.FP, slotSiteIP, word))
		w.locateCall(start.probe, done, start.probe.StackShift)
		if start.atReturn != nil {
			w.keep(start.atReturn, start.probe.Goroutine)
		}
		if start.now != nil {
			w.capture(start.now)
		}
	}
	if s.ends == 0 {
		w.add(asm.Goto(done))
	} else {
		w.locateCall(s.exit, done, s.exit.StackShift)
		w.add(asm.Mov64(ending, s.ends), asm.Goto(exits))
	}
	w.add(asm.Label(elsewhere))
}

// The offsets of stack.lo and stack.hi in Go's g, which the runtime's assembly fixes.
const goStackLo, goStackHi = 0, 8

// locateCall works out the stack pointer at the site, and the key of the call but for its capture.
func (w *writer) locateCall(probe *place.Probe, failed string, stackShift int64) {
	w.register(word, w.plan.arch.SP)
	w.increase(word, stackShift)
	w.add(asm.Store(asm.U64, asm.FP, slotSiteSP, word), asm.Load(asm.U64, asm.R1, asm.FP, slotThread))
	if !probe.Goroutine {
		w.add(asm.Store(asm.U64, asm.FP, slotTask, asm.R1), asm.Store(asm.U64, asm.FP, slotPosition, word),
			asm.Store(asm.U64, asm.FP, slotGoroutine, 0), asm.Store(asm.U64, asm.FP, slotStackHi, 0))
		return
	}
	w.comment("a goroutine changes threads and its stack moves, so go by the distance from the stack's top")
	const threadBits = 32
	w.add(asm.ALU(asm.R1, asm.Rsh, threadBits), asm.Store(asm.U64, asm.FP, slotTask, asm.R1))
	w.register(word, w.plan.arch.Goroutine)
	w.add(asm.Store(asm.U64, asm.FP, slotGoroutine, word))
	w.load(goStackHi, wordSize, failed)
	w.add(asm.Store(asm.U64, asm.FP, slotStackHi, word),
		asm.Load(asm.U64, asm.R1, asm.FP, slotSiteSP), asm.ALU(word, asm.Sub, asm.R1),
		asm.Store(asm.U64, asm.FP, slotPosition, word))
}

// callMap calls a helper on the map of open calls, for the current key.
func (w *writer) callMap(helper asm.Helper) {
	w.add(asm.MovMap(asm.R1, w.Calls))
	w.pointTo(asm.R2, asm.FP, slotKey)
	w.add(asm.Call(helper))
}

// keep stores the words that a capture will need when the call returns.
// An earlier call that was unwound may have the same key, so that is removed if they cannot be stored.
func (w *writer) keep(c *capture, hasGoroutine bool) {
	failed, stored := w.label("unkept"), w.label("kept")
	w.comment("keep %v until %s returns", c.kept, c.name)
	w.add(asm.Store(asm.U64, asm.FP, slotCapture, c.id))
	for offset := 0; offset < ValueSize; offset += wordSize {
		w.add(asm.Store(asm.U64, asm.FP, slotValue+offset, 0))
	}
	if hasGoroutine {
		w.register(word, w.plan.arch.Goroutine)
		w.load(goStackLo, wordSize, failed)
		w.add(asm.Store(asm.U64, asm.FP, slotKeptStackLo, word),
			asm.Load(asm.U64, word, asm.FP, slotStackHi), asm.Store(asm.U64, asm.FP, slotKeptStackHi, word))
	}
	for i, from := range c.kept {
		w.evaluate(from, failed)
		w.add(asm.Store(asm.U64, asm.FP, slotKeptWords+i*wordSize, word))
	}
	w.pointTo(asm.R3, asm.FP, slotValue)
	w.add(asm.Mov(asm.R4, 0))
	w.callMap(asm.MapUpdateElem)
	w.add(asm.If(asm.R0, asm.Eq, 0, stored), asm.Label(failed))
	w.callMap(asm.MapDeleteElem)
	w.add(asm.Label(stored))
}

// endCall makes a capture, if a call of its function is open at this stack position.
func (w *writer) endCall(c *capture) {
	other := w.label("other")
	w.comment("if a call of %s ends here, take back what its entry kept", c.name)
	w.add(asm.Mov64(asm.R0, w.plan.bit(c)), asm.ALU(asm.R0, asm.And, ending), asm.If(asm.R0, asm.Eq, 0, other),
		asm.Store(asm.U64, asm.FP, slotCapture, c.id))
	w.callMap(asm.MapLookupElem)
	w.add(asm.If(asm.R0, asm.Eq, 0, other))
	for offset := 0; slotValue+offset < slotKeptWords+len(c.kept)*wordSize; offset += wordSize {
		w.add(asm.Load(asm.U64, asm.R1, asm.R0, offset), asm.Store(asm.U64, asm.FP, slotValue+offset, asm.R1))
	}
	w.comment("if it is gone by now, a full map has given its place to another call")
	w.callMap(asm.MapDeleteElem)
	w.add(asm.If(asm.R0, asm.Ne, 0, other))
	w.kept = nil
	for _, from := range c.kept {
		w.kept = append(w.kept, from.String())
	}
	w.capture(c)
	w.add(asm.Label(other))
}
