// Package asm writes, assembles and lists BPF programs. It makes no system call.
//
// A program is a slice of instructions. Jumps name labels and maps are Go
// values, so no offset or descriptor is written by hand. R1 to R5 carry a
// call's arguments and do not survive it, R0 carries its result, R6 to R9 are
// preserved, and FP points just past 512 bytes of stack.
package asm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/cpu"
)

// Reg is a 64-bit register.
type Reg uint8

// The registers. A program starts with its context in R1.
const (
	R0 Reg = iota
	R1
	R2
	R3
	R4
	R5
	R6
	R7
	R8
	R9
	FP
)

// Operand is a register, or a constant that fits in 32 signed bits.
type Operand interface{ Reg | int }

// Size is the width of a memory access.
type Size uint8

// The widths. Loads fill the rest of the register with zeros.
const (
	U8  Size = 0x10
	U16 Size = 0x08
	U32 Size = 0x00
	U64 Size = 0x18
)

// Op is an unsigned 64-bit operation.
type Op uint8

// The operations.
const (
	Add Op = 0x00
	Sub Op = 0x10
	Mul Op = 0x20
	Div Op = 0x30
	Or  Op = 0x40
	And Op = 0x50
	Lsh Op = 0x60
	Rsh Op = 0x70
	Mod Op = 0x90
	Xor Op = 0xa0
)

// Cond is an unsigned 64-bit comparison.
type Cond uint8

// The comparisons.
const (
	Eq Cond = 0x10
	Gt Cond = 0x20
	Ge Cond = 0x30
	Ne Cond = 0x50
	Lt Cond = 0xa0
	Le Cond = 0xb0
)

// The other parts of an opcode, from RFC 9669.
const (
	classLoad, classLoadReg, classStore, classStoreReg = 0, 1, 2, 3
	classALU32, classJump, classJump32, classALU       = 4, 5, 6, 7

	fromReg = 0x08

	modeAbsolute, modeIndirect, modeMemory, modeSigned, modeAtomic = 0x20, 0x40, 0x60, 0x80, 0xc0

	opNeg, opMov, opSwap   = 0x80, 0xb0, 0xd0
	opGoto, opCall, opExit = 0x00, 0x80, 0x90

	// loadWide takes a 64-bit constant, and so two slots.
	loadWide = classLoad | uint8(U64)
	slotSize = 8
)

// What the source register of a wide load says about its constant.
const (
	wideMap      = 1
	wideMapValue = 2
	wideFunction = 4
)

// Map is a map that a program can refer to.
type Map interface {
	Name() string
	FD() int
}

type role uint8

const (
	roleCode role = iota
	roleLabel
	roleComment
)

// Instruction is one instruction, label or comment.
type Instruction struct {
	role     role
	opcode   uint8
	dst, src Reg
	offset   int
	constant int64
	// text is a label's name, a jump's target or a comment.
	text string
	ref  Map
	// unresolved marks a jump or a map reference that was written here, rather than disassembled.
	unresolved bool
}

func with[T Operand](ins Instruction, operand T, registerBits uint8) Instruction {
	if reg, ok := any(operand).(Reg); ok {
		ins.src, ins.opcode = reg, ins.opcode|registerBits
	} else {
		ins.constant = int64(operand)
	}
	return ins
}

// Mov is dst = src.
func Mov[T Operand](dst Reg, src T) Instruction { return ALU(dst, opMov, src) }

// Mov64 is dst = value, for a constant of any size.
func Mov64(dst Reg, value uint64) Instruction {
	return Instruction{opcode: loadWide, dst: dst, constant: int64(value)}
}

// MovMap makes dst refer to a map, as the map helpers need.
func MovMap(dst Reg, m Map) Instruction {
	return Instruction{opcode: loadWide, dst: dst, src: wideMap, ref: m, unresolved: true}
}

// ALU is dst = dst op src.
func ALU[T Operand](dst Reg, op Op, src T) Instruction {
	return with(Instruction{opcode: classALU | uint8(op), dst: dst}, src, fromReg)
}

// Load is dst = *(size *)(base + offset).
func Load(size Size, dst, base Reg, offset int) Instruction {
	return Instruction{opcode: classLoadReg | modeMemory | uint8(size), dst: dst, src: base, offset: offset}
}

// Store is *(size *)(base + offset) = src.
func Store[T Operand](size Size, base Reg, offset int, src T) Instruction {
	return with(Instruction{opcode: classStore | modeMemory | uint8(size), dst: base, offset: offset}, src, classStoreReg)
}

// AtomicAdd is *(size *)(base + offset) += src in one step, for U32 and U64.
func AtomicAdd(size Size, base Reg, offset int, src Reg) Instruction {
	return Instruction{opcode: classStoreReg | modeAtomic | uint8(size), dst: base, src: src, offset: offset}
}

// If jumps to a label when the comparison holds.
func If[T Operand](left Reg, cond Cond, right T, label string) Instruction {
	return with(Instruction{opcode: classJump | uint8(cond), dst: left, text: label, unresolved: true}, right, fromReg)
}

// Goto jumps to a label.
func Goto(label string) Instruction {
	return Instruction{opcode: classJump | opGoto, text: label, unresolved: true}
}

// Call calls a kernel function.
func Call(helper Helper) Instruction {
	return Instruction{opcode: classJump | opCall, constant: int64(helper)}
}

// Exit returns R0.
func Exit() Instruction { return Instruction{opcode: classJump | opExit} }

// Label names the next instruction.
func Label(name string) Instruction { return Instruction{role: roleLabel, text: name} }

// Comment is a line that appears only in the listing.
func Comment(text string) Instruction { return Instruction{role: roleComment, text: text} }

func (ins Instruction) slots() int {
	switch {
	case ins.role != roleCode:
		return 0
	case ins.opcode == loadWide:
		return 2
	}
	return 1
}

// Program is a sequence of instructions.
type Program []Instruction

// Assemble returns the program's code, in this machine's byte order.
func (p Program) Assemble() ([]byte, error) {
	labels, length := map[string]int{}, 0
	for _, ins := range p {
		if ins.role == roleLabel {
			if _, taken := labels[ins.text]; taken {
				return nil, fmt.Errorf("the label %q is defined twice", ins.text)
			}
			labels[ins.text] = length
		}
		length += ins.slots()
	}
	code := make([]byte, 0, length*slotSize)
	for _, ins := range p {
		if ins.role != roleCode {
			continue
		}
		at := len(code) / slotSize
		if err := ins.resolve(at, labels); err != nil {
			return nil, fmt.Errorf("instruction %d (%s): %w", at, ins, err)
		}
		code = appendSlot(code, ins.opcode, packRegisters(ins.dst, ins.src), int16(ins.offset), int32(ins.constant))
		if ins.opcode == loadWide {
			code = appendSlot(code, 0, 0, 0, int32(ins.constant>>32))
		}
	}
	return code, nil
}

// resolve turns a label and a map into numbers, and checks that every number fits its field.
func (ins *Instruction) resolve(at int, labels map[string]int) error {
	if ins.unresolved && ins.text == "" && ins.ref == nil {
		return errors.New("its label or map is missing")
	}
	if ins.text != "" {
		target, defined := labels[ins.text]
		if !defined {
			return errors.New("no such label")
		}
		ins.offset = target - at - 1
	}
	if ins.ref != nil {
		ins.constant = int64(ins.ref.FD())
	}
	switch {
	case ins.dst > FP || ins.src > FP:
		return errors.New("no such register")
	case ins.offset < math.MinInt16 || ins.offset > math.MaxInt16:
		return errors.New("the offset does not fit in 16 bits")
	case ins.opcode != loadWide && ins.constant != int64(int32(ins.constant)):
		return errors.New("the constant does not fit in 32 signed bits; put it in a register with Mov64")
	}
	return nil
}

func appendSlot(code []byte, opcode, registers uint8, offset int16, constant int32) []byte {
	code = binary.NativeEndian.AppendUint16(append(code, opcode, registers), uint16(offset))
	return binary.NativeEndian.AppendUint32(code, uint32(constant))
}

// The registers are C bit fields, whose order follows the byte order.
func packRegisters(dst, src Reg) uint8 {
	if cpu.IsBigEndian {
		return uint8(dst<<4 | src)
	}
	return uint8(src<<4 | dst)
}

func unpackRegisters(b uint8) (dst, src Reg) {
	if cpu.IsBigEndian {
		return Reg(b >> 4), Reg(b & 0xf)
	}
	return Reg(b & 0xf), Reg(b >> 4)
}
