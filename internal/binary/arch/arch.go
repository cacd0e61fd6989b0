// Package arch describes each machine's registers and calling conventions in the names that tracefs uses.
package arch

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Arch describes one machine. A register that is unknown, or that tracefs cannot read, is "".
type Arch struct {
	// Name is Go's name for the machine, or else the ELF header's with the word size: mips/32.
	Name     string
	WordSize int
	Order    binary.ByteOrder
	// Alignment divides the address of every instruction. FixedWidth says that it is also their length.
	Alignment  int
	FixedWidth bool

	SP, IP, Flags string
	// FramePointer is the register that code built with frame pointers uses as one.
	FramePointer string
	// ReturnAddress is where the caller resumes, read at a function's entry.
	ReturnAddress fetch.Expr
	// ReturnPop is how far SP has risen from its entry value when a kernel return probe fires.
	ReturnPop int64
	// EntryCFA is DWARF's canonical frame address less SP, at a function's entry.
	EntryCFA int64

	// Goroutine holds the running goroutine in compiled Go code.
	Goroutine string
	// C is the system's convention. Go is ABIInternal; it has no registers where Go passes everything on the stack.
	C, Go Convention

	// registers is indexed by DWARF number.
	registers []string
}

// Convention says where a function finds integer and pointer arguments and leaves such results.
type Convention struct {
	Args, Results []string
	// StackArgs is the offset from the entry SP of the first argument that no register holds.
	StackArgs int64
	// FloatArgs counts the registers for floating point arguments, which tracefs cannot read.
	FloatArgs int
	// IndirectResult carries the address of a result returned in memory.
	// Where it is "", that address is a hidden first argument.
	IndirectResult string
}

// For describes the machine that f was built for.
// An unfamiliar machine gets a name, a word size and a byte order, but no registers.
func For(f *elf.File) (*Arch, error) {
	var wordSize int
	switch f.Class {
	case elf.ELFCLASS32:
		wordSize = 4
	case elf.ELFCLASS64:
		wordSize = 8
	default:
		return nil, errors.New("the ELF header says neither 32-bit nor 64-bit")
	}
	a := describe(f.Machine, wordSize, f.ByteOrder)
	a.WordSize, a.Order = wordSize, f.ByteOrder
	return a, nil
}

func describe(machine elf.Machine, wordSize int, order binary.ByteOrder) *Arch {
	switch {
	case machine == elf.EM_X86_64 && wordSize == 8:
		return amd64()
	case machine == elf.EM_386 && wordSize == 4:
		return i386()
	case machine == elf.EM_AARCH64 && wordSize == 8:
		return arm64()
	case machine == elf.EM_ARM && wordSize == 4:
		return arm()
	case machine == elf.EM_RISCV && wordSize == 8:
		return riscv64()
	case machine == elf.EM_PPC64 && wordSize == 8 && order == binary.LittleEndian:
		return ppc64le()
	case machine == elf.EM_S390 && wordSize == 8:
		return s390x()
	}
	name := strings.ToLower(strings.TrimPrefix(machine.String(), "EM_")) + "/" + strconv.Itoa(8*wordSize)
	return &Arch{Name: name, Alignment: 1}
}

// Register returns the tracefs name of a DWARF register. Floating point and vector registers have none.
func (a *Arch) Register(dwarfNumber uint64) (name string, ok bool) {
	if dwarfNumber >= uint64(len(a.registers)) {
		return "", false
	}
	name = a.registers[dwarfNumber]
	return name, name != ""
}

// Number returns the DWARF number of a register given by its tracefs name.
func (a *Arch) Number(register string) (dwarfNumber uint64, ok bool) {
	for number, name := range a.registers {
		if name == register && name != "" {
			return uint64(number), true
		}
	}
	return 0, false
}

// Host is the Name of the machine that this program was built for.
func Host() string { return runtime.GOARCH }

// numbered returns the registers from prefix+first to prefix+last.
func numbered(prefix string, first, last int) []string {
	names := make([]string, 0, last-first+1)
	for n := first; n <= last; n++ {
		names = append(names, prefix+strconv.Itoa(n))
	}
	return names
}

// goConvention describes Go's ABIInternal, which returns results in the registers that carry arguments.
func goConvention(registers []string, stackArgs int64, floatArgs int) Convention {
	return Convention{Args: registers, Results: registers, StackArgs: stackArgs, FloatArgs: floatArgs}
}
