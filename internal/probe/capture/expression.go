package capture

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Each function here leaves its result in word, or jumps to a label if memory cannot be read.

// amd64Registers is the kernel's struct pt_regs. On arm64 that is in the order of DWARF's numbers.
var amd64Registers = strings.Fields(
	"%r15 %r14 %r13 %r12 %bp %bx %r11 %r10 %r9 %r8 %ax %cx %dx %si %di %orig_ax %ip %cs %flags %sp %ss")

// register reads one of the thread's registers as it is now.
func (w *writer) register(dst asm.Reg, name string) {
	index := slices.Index(amd64Registers, name)
	if w.plan.arch.Name == "arm64" {
		number, _ := w.plan.arch.Number(name)
		index = int(number)
	}
	w.add(asm.Load(asm.U64, dst, userRegs, index*wordSize))
}

// load replaces word with size bytes of the memory at a displacement from it.
func (w *writer) load(displacement int64, size int, failed string) {
	w.loadBy(asm.ProbeReadUser, displacement, size, failed)
}

func (w *writer) loadBy(helper asm.Helper, displacement int64, size int, failed string) {
	w.add(asm.Store(asm.U64, asm.FP, slotLoaded, 0), asm.Mov(asm.R3, word))
	w.increase(asm.R3, displacement)
	w.pointTo(asm.R1, asm.FP, slotLoaded)
	w.add(asm.Mov(asm.R2, size), asm.Call(helper), asm.If(asm.R0, asm.Ne, 0, failed),
		asm.Load(asm.U64, word, asm.FP, slotLoaded))
}

// evaluate computes a word.
func (w *writer) evaluate(e fetch.Expr, failed string) {
	if len(e.Loads) == 0 {
		w.base(e, failed)
		return
	}
	w.lastAddress(e, failed)
	w.load(0, wordSize, failed)
}

// lastAddress computes the address that the last load of an expression reads.
func (w *writer) lastAddress(e fetch.Expr, failed string) {
	last := len(e.Loads) - 1
	w.address(e.Pointer(last), failed)
	w.increase(word, e.Loads[last])
}

// address computes a word that is about to be followed.
func (w *writer) address(e fetch.Expr, failed string) {
	w.base(e, failed)
	if e.IsKept() && w.hasGoroutine {
		w.followStackMove()
	}
	for _, displacement := range e.Loads {
		w.load(displacement, wordSize, failed)
	}
}

// base computes what an expression starts from.
func (w *writer) base(e fetch.Expr, failed string) {
	kept, isKept := e.KeptWord()
	keptSlot := slotKeptWords + slices.Index(w.kept, kept.String())*wordSize
	switch {
	case e.IsThreadLocal():
		w.threadPointer(failed)
		w.add(asm.Load(asm.U64, asm.R1, asm.FP, keptSlot), asm.ALU(word, asm.Add, asm.R1))
	case isKept:
		w.add(asm.Load(asm.U64, word, asm.FP, keptSlot))
	case e.Base == w.plan.arch.SP:
		w.add(asm.Load(asm.U64, word, asm.FP, slotSiteSP))
	case e.Base == w.plan.arch.IP:
		w.add(asm.Load(asm.U64, word, asm.FP, slotSiteIP))
	case strings.HasPrefix(e.Base, "%"):
		w.register(word, e.Base)
	default:
		immediate, _ := strconv.ParseUint(strings.TrimPrefix(e.Base, `\`), 0, 64) // no base at all is 0
		w.add(asm.Mov64(word, immediate))
	}
}

// followStackMove corrects a kept pointer into a goroutine's stack, which the runtime may have moved since.
func (w *writer) followStackMove() {
	outside := w.label("outside")
	w.add(asm.Load(asm.U64, asm.R1, asm.FP, slotKeptStackLo), asm.If(word, asm.Lt, asm.R1, outside),
		asm.Load(asm.U64, asm.R1, asm.FP, slotKeptStackHi), asm.If(word, asm.Ge, asm.R1, outside),
		asm.ALU(word, asm.Sub, asm.R1), asm.Load(asm.U64, asm.R1, asm.FP, slotStackHi), asm.ALU(word, asm.Add, asm.R1),
		asm.Label(outside))
}

// threadPointer takes the base of %fs from the kernel's task. The x86-64 ABI has it point to itself, which checks it.
func (w *writer) threadPointer(failed string) {
	w.add(asm.Call(asm.GetCurrentTask), asm.Mov(word, asm.R0))
	w.loadBy(asm.ProbeReadKernel, int64(w.ThreadPointer), wordSize, failed)
	w.add(asm.Store(asm.U64, asm.FP, slotLength, word))
	w.load(0, wordSize, failed)
	w.add(asm.Load(asm.U64, asm.R1, asm.FP, slotLength), asm.If(word, asm.Ne, asm.R1, failed))
}

// length computes a number, and treats a negative one as a failure.
func (w *writer) length(n fetch.Number, failed string) {
	if len(n.From.Loads) == 0 {
		w.base(n.From, failed)
	} else {
		w.lastAddress(n.From, failed)
		w.load(0, n.Size, failed)
	}
	const wordBits = 64
	spare := wordBits - int(n.Bits)
	w.add(asm.ALU(word, asm.Rsh, int(n.Shift)))
	w.increase(word, int64(n.Add))
	w.add(asm.ALU(word, asm.Lsh, spare))
	if n.Signed || spare == 0 {
		w.add(asm.Mov(asm.R0, word), asm.ALU(asm.R0, asm.Rsh, wordBits-1), asm.If(asm.R0, asm.Ne, 0, failed))
	}
	w.add(asm.ALU(word, asm.Rsh, spare))
}
