package unwind

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// register is a DWARF register number, below [cfi.Columns].
type register uint8

// registerSet has a bit for each register.
type registerSet uint64

func setOf(registers ...register) (set registerSet) {
	for _, r := range registers {
		set |= 1 << r
	}
	return set
}

func (s registerSet) has(r register) bool { return s&(1<<r) != 0 }

// Machine is a processor and its calling convention.
type Machine struct {
	// name is as package arch has it.
	name     string
	elf      elf.Machine
	wordSize uint64
	sp, fp   register
	// link holds the return address: a real register on arm64, and on x86 the column that stands for the PC.
	link register
	// pc is the column for the PC itself.
	pc register
	// pushed is the size of what a call leaves on the stack.
	pushed uint64
	// preserved has the registers that a function must give back as it got them.
	preserved registerSet
	// perfOrder lists the registers by their bits in sample_regs_user (asm/perf_regs.h).
	perfOrder []register
	// perfAlso has the bits of the unused registers that perf record asks for.
	perfAlso uint64

	// sigreturn is the code that signal handlers return to. It finds the interrupted registers, in the order of
	// signalOrder, at signalContext bytes above the stack pointer (struct rt_sigframe in the kernel).
	sigreturn     string
	signalContext int32
	signalOrder   []register
}

// unused stands for a register that no rule can name.
const unused register = 0xff

// The machines whose stacks can be unwound.
var (
	AMD64 = &Machine{
		name: "amd64", elf: elf.EM_X86_64, wordSize: 8, sp: 7, fp: 6, link: 16, pc: 16, pushed: 8,
		preserved: setOf(3, 6, 12, 13, 14, 15),
		perfOrder: []register{
			0, 3, 2, 1, 4, 5, 6, 7, 16,
			unused, unused, unused, unused, unused, unused, unused, // the flags and segments
			8, 9, 10, 11, 12, 13, 14, 15,
		},
		perfAlso:      0b111 << 9,                             // the flags, CS and SS
		sigreturn:     "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", // mov $15, %rax; syscall
		signalContext: 40,
		signalOrder:   []register{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16},
	}
	I386 = &Machine{
		name: "386", elf: elf.EM_386, wordSize: 4, sp: 4, fp: 5, link: 8, pc: 8, pushed: 4,
		preserved: setOf(3, 5, 6, 7),
		perfOrder: []register{0, 3, 1, 2, 6, 7, 5, 4, 8},
	}
	ARM64 = &Machine{
		name: "arm64", elf: elf.EM_AARCH64, wordSize: 8, sp: 31, fp: 29, link: 30, pc: 32,
		preserved:     setOf(19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29),
		perfOrder:     inOrder(33),
		sigreturn:     "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8, #139; svc #0
		signalContext: 312,
		signalOrder:   inOrder(33),
	}
)

func inOrder(count register) (registers []register) {
	for r := range count {
		registers = append(registers, r)
	}
	return registers
}

func (m *Machine) format() cfi.Format {
	return cfi.Format{Order: binary.LittleEndian, WordSize: int(m.wordSize)}
}

// hasLinkRegister reports whether a call leaves the return address in a register rather than on the stack.
func (m *Machine) hasLinkRegister() bool { return m.pushed == 0 }

// PerfMask returns the value for sample_regs_user: the PC and every general register, as a rule may name any.
// It is no less than perf's: some kernels size a sample once for all tools, and would cut those of perf record short.
func (m *Machine) PerfMask() uint64 {
	mask := m.perfAlso
	for bit, r := range m.perfOrder {
		if r != unused {
			mask |= 1 << bit
		}
	}
	return mask
}

// PerfStackPointer returns the index of the stack pointer among the registers of [Machine.PerfMask].
func (m *Machine) PerfStackPointer() int {
	before := uint64(1)<<slices.Index(m.perfOrder, m.sp) - 1
	return bits.OnesCount64(m.PerfMask() & before)
}

// Native returns the machine that we run on, or nil if its stacks cannot be unwound.
func Native() *Machine {
	for _, m := range []*Machine{AMD64, I386, ARM64} {
		if m.name == runtime.GOARCH {
			return m
		}
	}
	return nil
}

// Compat returns the machine of the 32-bit programs that this one runs, or nil if their stacks cannot be unwound.
func (m *Machine) Compat() *Machine {
	if m == ARM64 {
		return nil
	}
	return I386
}

// Registers holds the general registers of a thread, as far as they are known.
type Registers struct {
	machine *Machine
	pc      uint64
	values  [cfi.Columns]uint64
	known   registerSet
}

// Registers decodes those of a perf sample: eight bytes for each bit in the event's mask, which must include the PC
// and the stack pointer. For a sample with PERF_SAMPLE_REGS_ABI_32, use [I386] with the same mask.
func (m *Machine) Registers(mask uint64, values []byte) Registers {
	regs := Registers{machine: m}
	for ; mask != 0 && len(values) >= 8; mask, values = mask&(mask-1), values[8:] {
		bit := bits.TrailingZeros64(mask)
		if bit >= len(m.perfOrder) || m.perfOrder[bit] == unused {
			continue
		}
		value := binary.LittleEndian.Uint64(values)
		if m.wordSize == 4 {
			value = uint64(uint32(value))
		}
		regs.set(m.perfOrder[bit], value)
	}
	regs.pc = regs.values[m.pc]
	return regs
}

func (r *Registers) set(number register, value uint64) {
	r.values[number] = value
	r.known |= 1 << number
}

func (r *Registers) forget(number register) { r.known &^= 1 << number }
