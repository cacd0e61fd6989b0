package counter

import (
	"runtime"
	"unsafe"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/model"
)

// instructionPointers has that register's offset in the kernel's pt_regs.
var instructionPointers = map[string]int{"amd64": 16 * wordSize, "arm64": 32 * wordSize}

// These lay out the shared memory.
const (
	openOffset      = int(unsafe.Offsetof(shared{}.open))
	untilOffset     = int(unsafe.Offsetof(shared{}.until))
	oursOffset      = int(unsafe.Offsetof(shared{}.ours))
	strangersOffset = int(unsafe.Offsetof(shared{}.strangers))
	siteOffset      = int(unsafe.Offsetof(shared{}.places) + unsafe.Offsetof(place{}.site))
	wordEndOffset   = int(unsafe.Offsetof(shared{}.places) + unsafe.Offsetof(place{}.wordEnd))
	countsOffset    = int(unsafe.Sizeof(shared{}))

	pidSize, placeSize, countSize = 4, int(unsafe.Sizeof(place{})), 8
)

// The registers that last across calls.
const (
	address = asm.R6
	memory  = asm.R7
	site    = asm.R8
)

// The program's stack, as offsets from its frame pointer. The first two are a [codeKey].
const (
	slotPageOffset = -16
	slotWord       = -8
	slotZero       = -20
	slotThread     = -32
	slotProcess    = -28
)

// The program ends at one of these labels.
const record, drop = "record", "drop"

// linkage is all that a program is written for.
type linkage struct {
	Options
	// byCode and cgroup are nil where they are not needed.
	memory, byCode, cgroup *ebpfx.Map
	namespace              *namespace
	sites, width, rows     int
}

func (l linkage) program() asm.Program {
	code := asm.Program{
		asm.Load(asm.U64, address, asm.R1, instructionPointers[runtime.GOARCH]),
		asm.Store(asm.U32, asm.FP, slotZero, 0),
	}
	code = append(code, lookUp(l.memory, slotZero)...)
	code = append(code, asm.Mov(memory, asm.R0),
		asm.Comment("count only while the run is on"),
		asm.Load(asm.U64, asm.R1, memory, openOffset), asm.If(asm.R1, asm.Eq, 0, record))
	if l.Timed {
		code = append(code, asm.Comment("and until the interval ends"),
			asm.Call(asm.KtimeGetNs), asm.Load(asm.U64, asm.R1, memory, untilOffset), asm.If(asm.R0, asm.Ge, asm.R1, record))
	}
	if l.cgroup != nil {
		code = append(code, asm.Comment("leave a hit outside the cgroup to perf, which drops it"),
			asm.MovMap(asm.R1, l.cgroup), asm.Mov(asm.R2, 0), asm.Call(asm.CurrentTaskUnderCgroup), asm.If(asm.R0, asm.Ne, 1, record))
	}
	if l.ByProcess {
		code = append(code, l.checkProcess()...)
	}
	code = append(code, l.findSite()...)
	return append(code,
		asm.Comment("add one to the site's count in this CPU's row"),
		asm.If(site, asm.Ge, l.sites, record),
		asm.Call(asm.GetSmpProcessorID), asm.ALU(asm.R0, asm.And, l.rows-1), asm.ALU(asm.R0, asm.Mul, l.width),
		asm.ALU(asm.R0, asm.Add, site), asm.ALU(asm.R0, asm.Mul, countSize), asm.ALU(asm.R0, asm.Add, countsOffset),
		asm.ALU(memory, asm.Add, asm.R0), asm.Mov(asm.R1, 1), asm.AtomicAdd(asm.U64, memory, 0, asm.R1),
		asm.Label(drop), asm.Mov(asm.R0, 0), asm.Exit(),
		asm.Label(record), asm.Mov(asm.R0, 1), asm.Exit())
}

// lookUp leaves in R0 the value whose key is on the stack.
func lookUp(m *ebpfx.Map, keySlot int) asm.Program {
	return asm.Program{
		asm.MovMap(asm.R1, m), asm.Mov(asm.R2, asm.FP), asm.ALU(asm.R2, asm.Add, keySlot),
		asm.Call(asm.MapLookupElem), asm.If(asm.R0, asm.Eq, 0, record),
	}
}

// index points R1 as far into the shared memory as an element of a table lies in that table.
// The element's number is the low bits of a register.
func index(from asm.Reg, elements, size int) asm.Program {
	return asm.Program{
		asm.Mov(asm.R2, from), asm.ALU(asm.R2, asm.And, elements-1), asm.ALU(asm.R2, asm.Mul, size),
		asm.Mov(asm.R1, memory), asm.ALU(asm.R1, asm.Add, asm.R2),
	}
}

// checkProcess goes on only in a process that is known to be traced.
func (l linkage) checkProcess() asm.Program {
	const ours, threadBits = "ours", 32
	code := asm.Program{asm.Comment("record the hit of an unknown process, and drop that of a stranger")}
	if l.namespace == nil {
		code = append(code, asm.Call(asm.GetCurrentPidTgid), asm.ALU(asm.R0, asm.Rsh, threadBits))
	} else {
		code = append(code,
			asm.Mov64(asm.R1, l.namespace.device), asm.Mov64(asm.R2, l.namespace.inode),
			asm.Mov(asm.R3, asm.FP), asm.ALU(asm.R3, asm.Add, slotThread), asm.Mov(asm.R4, 2*pidSize),
			asm.Call(asm.GetNsCurrentPidTgid), asm.If(asm.R0, asm.Ne, 0, record),
			asm.Load(asm.U32, asm.R0, asm.FP, slotProcess))
	}
	return append(append(code, index(asm.R0, pidSlots, pidSize)...),
		asm.Load(asm.U32, asm.R2, asm.R1, oursOffset), asm.If(asm.R2, asm.Eq, asm.R0, ours),
		asm.Load(asm.U32, asm.R2, asm.R1, strangersOffset), asm.If(asm.R2, asm.Eq, asm.R0, drop),
		asm.Goto(record), asm.Label(ours))
}

// findSite leaves the site's number in its register. Where there is none, the number is out of range.
func (l linkage) findSite() asm.Program {
	const found = "found"
	code := asm.Program{asm.Comment("find the site by the instruction's offset in its page")}
	code = append(code, index(address, model.PageSize, placeSize)...)
	code = append(code, asm.Load(asm.U16, site, asm.R1, siteOffset), asm.ALU(site, asm.Sub, 1))
	if l.byCode == nil {
		return code
	}
	code = append(code,
		asm.Load(asm.U16, asm.R3, asm.R1, wordEndOffset), asm.If(asm.R3, asm.Eq, 0, found),
		asm.Comment("several have that offset, so go by a word of the code too"),
		asm.Mov(asm.R1, address), asm.ALU(asm.R1, asm.And, model.PageSize-1), asm.Store(asm.U64, asm.FP, slotPageOffset, asm.R1),
		asm.ALU(asm.R3, asm.Add, address), asm.ALU(asm.R3, asm.Sub, asm.R1), asm.ALU(asm.R3, asm.Sub, wordSize),
		asm.Mov(asm.R1, asm.FP), asm.ALU(asm.R1, asm.Add, slotWord), asm.Mov(asm.R2, wordSize),
		asm.Call(asm.ProbeReadUser), asm.If(asm.R0, asm.Ne, 0, record))
	code = append(code, lookUp(l.byCode, slotPageOffset)...)
	return append(code, asm.Load(asm.U32, site, asm.R0, 0), asm.Label(found))
}
