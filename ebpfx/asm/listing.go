package asm

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Disassemble reads code in this machine's byte order. It accepts any instruction.
// Jumps keep their offsets, and maps their numbers.
func Disassemble(code []byte) (Program, error) {
	if len(code)%slotSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a whole number of %d-byte instructions", len(code), slotSize)
	}
	var p Program
	for len(code) > 0 {
		low := binary.NativeEndian.Uint32(code[4:])
		ins := Instruction{
			opcode: code[0], offset: int(int16(binary.NativeEndian.Uint16(code[2:]))), constant: int64(int32(low)),
		}
		ins.dst, ins.src = unpackRegisters(code[1])
		if ins.opcode == loadWide {
			if len(code) < 2*slotSize {
				return nil, fmt.Errorf("the code ends in the middle of a %d-byte instruction", 2*slotSize)
			}
			ins.constant = int64(binary.NativeEndian.Uint32(code[slotSize+4:]))<<32 | int64(low)
		}
		p, code = append(p, ins), code[ins.slots()*slotSize:]
	}
	return p, nil
}

// String returns the listing, numbered and spelled much as in the verifier's log.
func (p Program) String() string {
	var b strings.Builder
	at := 0
	for _, ins := range p {
		switch ins.role {
		case roleLabel:
			fmt.Fprintf(&b, "%s\n", ins)
		case roleComment:
			fmt.Fprintf(&b, "      %s\n", ins)
		case roleCode:
			fmt.Fprintf(&b, "%4d: %s\n", at, ins)
		}
		at += ins.slots()
	}
	return b.String()
}

// String returns the instruction as it appears in a listing.
func (ins Instruction) String() string {
	var s string
	switch class := ins.opcode & 7; {
	case ins.role == roleLabel:
		return ins.text + ":"
	case ins.role == roleComment:
		return "; " + ins.text
	case ins.opcode == loadWide:
		s = fmt.Sprintf("r%d = %s", ins.dst, ins.wideConstant())
	case class == classALU:
		s = ins.arithmetic("r")
	case class == classALU32:
		s = ins.arithmetic("w")
	case class == classJump:
		s = ins.jump("r")
	case class == classJump32:
		s = ins.jump("w")
	default:
		s = ins.memory()
	}
	if s == "" {
		return fmt.Sprintf("opcode %#02x dst r%d src r%d off %d imm %d",
			ins.opcode, ins.dst, ins.src, ins.offset, ins.constant)
	}
	return s
}

func (ins Instruction) wideConstant() string {
	switch {
	case ins.ref != nil:
		return "map[" + ins.ref.Name() + "]"
	case ins.src == wideMap:
		return fmt.Sprintf("map[id:%d]", uint32(ins.constant))
	case ins.src == wideMapValue:
		return fmt.Sprintf("map[id:%d][0]+%d", uint32(ins.constant), ins.constant>>32)
	case ins.src == wideFunction:
		return fmt.Sprintf("subprog[%+d]", int32(ins.constant))
	}
	return fmt.Sprintf("%#x", uint64(ins.constant))
}

func (ins Instruction) operand(prefix string) string {
	if ins.opcode&fromReg != 0 {
		return fmt.Sprintf("%s%d", prefix, ins.src)
	}
	return fmt.Sprint(ins.constant)
}

// The symbols of operations and comparisons, by the top half of the opcode.
var (
	opSymbols   = [16]string{"+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", "", "%=", "^=", "=", "s>>="}
	condSymbols = [16]string{"", "==", ">", ">=", "&", "!=", "s>", "s>=", "", "", "<", "<=", "s<", "s<="}
)

func (ins Instruction) arithmetic(prefix string) string {
	op, symbol := Op(ins.opcode&0xf0), opSymbols[ins.opcode>>4]
	switch {
	case op == opNeg:
		return fmt.Sprintf("%s%d = -%[1]s%[2]d", prefix, ins.dst)
	case op == opSwap:
		order := "le"
		if ins.opcode&7 == classALU {
			order = "bswap"
		} else if ins.opcode&fromReg != 0 {
			order = "be"
		}
		return fmt.Sprintf("r%d = %s%d r%[1]d", ins.dst, order, ins.constant)
	case op == opMov && (ins.offset == 8 || ins.offset == 16 || ins.offset == 32):
		return fmt.Sprintf("%s%d = (s%d)%s", prefix, ins.dst, ins.offset, ins.operand(prefix))
	case op == opMov && ins.offset == -1: // only the verifier writes this one
		return fmt.Sprintf("r%d = &(void __percpu *)(r%d)", ins.dst, ins.src)
	case (op == Div || op == Mod) && ins.offset == 1:
		symbol = "s" + symbol
	case symbol == "" || ins.offset != 0:
		return ""
	}
	return fmt.Sprintf("%s%d %s %s", prefix, ins.dst, symbol, ins.operand(prefix))
}

func (ins Instruction) jump(prefix string) string {
	const callFunction, callKernelFunction, mayGoto = 1, 2, 0xe0
	target := ins.text
	if target == "" {
		target = fmt.Sprintf("pc%+d", ins.offset)
	}
	switch ins.opcode {
	case classJump | opGoto:
		return "goto " + target
	case classJump32 | opGoto:
		return fmt.Sprintf("gotol pc%+d", ins.constant)
	case classJump | mayGoto:
		return "may_goto " + target
	case classJump | opExit:
		return "exit"
	case classJump | opCall:
		switch {
		case ins.src == callFunction && ins.offset != 0: // where the verifier moves the distance to
			return "call " + target
		case ins.src == callFunction:
			return fmt.Sprintf("call pc%+d", ins.constant)
		case ins.src == callKernelFunction:
			return fmt.Sprintf("call kfunc #%d", ins.constant)
		}
		return "call " + Helper(ins.constant).String()
	}
	if symbol := condSymbols[ins.opcode>>4]; symbol != "" {
		return fmt.Sprintf("if %s%d %s %s goto %s", prefix, ins.dst, symbol, ins.operand(prefix), target)
	}
	return ""
}

func (ins Instruction) memory() string {
	bits := [...]int{32, 16, 8, 64}[ins.opcode>>3&3]
	address := func(sign string, base Reg) string {
		return fmt.Sprintf("(%s%d *)(r%d %+d)", sign, bits, base, ins.offset)
	}
	switch ins.opcode &^ uint8(U64) {
	case classLoadReg | modeMemory:
		return fmt.Sprintf("r%d = *%s", ins.dst, address("u", ins.src))
	case classLoadReg | modeSigned:
		return fmt.Sprintf("r%d = *%s", ins.dst, address("s", ins.src))
	case classStore | modeMemory:
		return fmt.Sprintf("*%s = %d", address("u", ins.dst), ins.constant)
	case classStoreReg | modeMemory:
		return fmt.Sprintf("*%s = r%d", address("u", ins.dst), ins.src)
	case classStoreReg | modeAtomic:
		return ins.atomic(address("u", ins.dst))
	case classLoad | modeAbsolute:
		return fmt.Sprintf("r0 = *(u%d *)skb[%d]", bits, ins.constant)
	case classLoad | modeIndirect:
		return fmt.Sprintf("r0 = *(u%d *)skb[r%d + %d]", bits, ins.src, ins.constant)
	}
	return ""
}

func (ins Instruction) atomic(address string) string {
	const fetch, exchange, compareExchange = 0x01, 0xe1, 0xf1
	name := map[int64]string{int64(Add): "add", int64(Or): "or", int64(And): "and", int64(Xor): "xor"}[ins.constant&^fetch]
	switch {
	case ins.constant == exchange:
		return fmt.Sprintf("r%d = atomic_xchg(%s, r%[1]d)", ins.src, address)
	case ins.constant == compareExchange:
		return fmt.Sprintf("r0 = atomic_cmpxchg(%s, r0, r%d)", address, ins.src)
	case name == "":
		return ""
	case ins.constant&fetch != 0:
		return fmt.Sprintf("r%d = atomic_fetch_%s(%s, r%[1]d)", ins.src, name, address)
	}
	return fmt.Sprintf("lock *%s %s r%d", address, opSymbols[ins.constant>>4], ins.src)
}
