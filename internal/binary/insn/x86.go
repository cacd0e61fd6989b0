package insn

import (
	"fmt"

	"golang.org/x/arch/x86/x86asm"
)

// x86 decodes 64-bit code if long, and otherwise 32-bit code.
type x86 struct {
	long   bool
	layout Addressing
}

// Registers by their numbers in instructions.
const (
	ax = 0
	dx = 2
	sp = 4
	bp = 5
)

// register turns an instruction's number for a register into DWARF's.
func (x *x86) register(number uint8) Register {
	if x.long && number < 8 {
		return [8]Register{0, 2, 1, 3, 7, 6, 4, 5}[number]
	}
	return Register(number)
}

func (x *x86) wordSize() int64 {
	if x.long {
		return 8
	}
	return 4
}

func (x *x86) wrap(address uint64) uint64 {
	if x.long {
		return address
	}
	return uint64(uint32(address))
}

func (x *x86) Sweep(dst []Inst, code []byte, at uint64) []Inst {
	var e encoding
	for len(code) > 0 && x.split(&e, code) {
		inst := Inst{Address: at, Size: e.size, Flow: e.flow()}
		at += uint64(e.size)
		if inst.Flow.Direct() {
			inst.Target = x.wrap(at + uint64(e.immediate))
		}
		dst = append(dst, inst)
		code = code[e.size:]
	}
	return dst
}

func (e *encoding) flow() Flow {
	if e.opcodeMap != mapOneByte {
		return e.escapedFlow()
	}
	if e.opcode&0xf0 == 0x70 {
		return Branch
	}
	switch e.opcode {
	case 0xe0, 0xe1, 0xe2, 0xe3:
		return Branch
	case 0xc7:
		if e.modRM == 0xf8 { // xbegin
			return Branch
		}
	case 0xe8:
		return Call
	case 0xe9, 0xeb:
		return Jump
	case 0xc2, 0xc3, 0xca, 0xcb, 0xcf:
		return Return
	case 0x9a:
		return IndirectCall
	case 0xea:
		return IndirectJump
	case 0xcd:
		return SystemCall
	case 0xcc, 0xf1, 0xf4:
		return Trap
	case 0xff:
		switch e.extension() {
		case 2, 3:
			return IndirectCall
		case 4, 5:
			return IndirectJump
		}
	}
	return Next
}

func (e *encoding) escapedFlow() Flow {
	if e.opcodeMap != map0F || e.escape != 0 {
		return Next
	}
	switch e.opcode {
	case 0x05, 0x34:
		return SystemCall
	case 0x07, 0x0b, 0x35, 0xb9, 0xff:
		return Trap
	}
	if e.opcode&0xf0 == 0x80 {
		return Branch
	}
	return Next
}

func (x *x86) Inspect(code []byte, at uint64) Detail {
	d := newDetail()
	var e encoding
	if !x.split(&e, code) {
		d.Refusal = "it is not a known instruction"
		return d
	}
	d.Refusal = e.refusal()
	if d.Refusal == "" && x.becomesCall(&e) {
		d.Refusal = "some kernels turn a probe on a 5-byte nop into a call, which overwrites the red zone and kills forked children"
	}
	d.Emulated = d.Refusal == "" && e.emulated()
	if e.inMemory() {
		d.Memory = x.memory(&e, at)
	}
	switch e.flow() {
	case Next:
		x.effect(&d, &e)
	case IndirectJump, IndirectCall:
		d.Untracked = e.has(dataSegment)
		d.Loads = e.inMemory()
		if e.hasModRM && !e.inMemory() {
			d.Via = x.register(e.rm())
		}
	case SystemCall:
		if x.long && e.opcodeMap == map0F && e.opcode == 0x05 {
			d.Via = x.register(ax)
		}
	case Return:
		d.Pops = int64(uint16(e.immediate))
	}
	return d
}

func (x *x86) memory(e *encoding, at uint64) Memory {
	m := Memory{Base: x.register(e.rm()), Index: NoRegister, Offset: e.displacement, Size: x.wordSize()}
	m.Opaque = e.has(threadSegment|addressSize) || e.escape == escapeEVEX && e.modRM>>6 == 1
	switch {
	case e.modRM&7 == 4:
		m.Base = x.register(e.sib&7 | e.rex&rexB<<3)
		if index := e.sib>>3&7 | e.rex&rexX<<2; index != sp {
			m.Index = x.register(index)
		}
		if e.modRM>>6 == 0 && e.sib&7 == 5 {
			m.Base = NoRegister
		}
	case e.modRM&0xc7 == 5:
		m.Base = NoRegister
		if x.long {
			m.Offset += int64(at) + int64(e.size)
		}
	}
	if m.Base == NoRegister {
		m.Offset = int64(x.wrap(uint64(m.Offset)))
	}
	return m
}

func (x *x86) Condition(code []byte) (Condition, bool) {
	var e encoding
	if !x.split(&e, code) || e.flow() != Branch || e.opcode&0xf0 != 0x70 && e.opcodeMap != map0F {
		return Condition{}, false
	}
	const carry, parity, zero, sign, overflow = 0, 1, 2, 3, 4
	truth := truthTable(5, func(flag func(int) bool) bool {
		less := flag(sign) != flag(overflow)
		tests := [8]bool{
			flag(overflow), flag(carry), flag(zero), flag(carry) || flag(zero),
			flag(sign), flag(parity), less, less || flag(zero),
		}
		return tests[e.opcode>>1&7] != (e.opcode&1 != 0)
	})
	return Condition{Register: NoRegister, Bits: []uint8{0, 2, 6, 7, 11}, Truth: truth}, true
}

func (x *x86) References(dst []Reference, code []byte, insts []Inst) []Reference {
	var e encoding
	for _, inst := range insts {
		if inst.Size < 5 || inst.Flow.Direct() || !x.split(&e, code[inst.Address-insts[0].Address:]) {
			continue
		}
		plain := e.opcodeMap == mapOneByte
		if x.layout.Fixed && plain && e.immediateBytes >= 4 && (e.opcode&0xf8 == 0xb8 || e.opcode == 0xc7 || e.opcode == 0x68) {
			dst = append(dst, Reference{At: inst.Address, Address: x.wrap(uint64(e.immediate))})
		}
		if !e.inMemory() || e.has(threadSegment) {
			continue
		}
		m := x.memory(&e, inst.Address)
		found := Reference{At: inst.Address, Address: x.wrap(uint64(m.Offset)), Loaded: !plain || e.opcode != 0x8d}
		far := e.modRM>>6 == 2
		if m.Base == NoRegister && (x.layout.Fixed || e.modRM&7 == 5) || far && x.layout.Fixed {
			dst = append(dst, found)
		}
		if far && !x.long && x.layout.GOT != 0 {
			found.Address = x.wrap(found.Address + x.layout.GOT)
			dst = append(dst, found)
		}
	}
	return dst
}

func (x *x86) Text(code []byte, at uint64) string {
	var e encoding
	if !x.split(&e, code) {
		return fmt.Sprintf("bytes % x", code[:min(len(code), 4)])
	}
	code = code[:e.size]
	switch string(code) {
	case "\xf3\x0f\x1e\xfa":
		return "endbr64"
	case "\xf3\x0f\x1e\xfb":
		return "endbr32"
	case "\xc5\xf8\x77":
		return "vzeroupper"
	}
	if text := x.name(code, at); text != "" {
		return text
	}
	return fmt.Sprintf("bytes % x", code)
}

// name asks x86asm for the instruction that fills code, and returns "" if it sees anything else.
func (x *x86) name(code []byte, at uint64) (text string) {
	// Its vector decoder indexes past the end of some malformed instructions.
	defer func() {
		if recover() != nil {
			text = ""
		}
	}()
	inst, err := x86asm.Decode(code, int(8*x.wordSize()))
	if err != nil || inst.Len != len(code) || inst.Op == 0 {
		return ""
	}
	return x86asm.GNUSyntax(inst, at, nil)
}

func (x *x86) FarJumps(code []byte, at uint64, found func(from, to uint64)) {
	for i := 0; i+5 <= len(code); i++ {
		// Testing the distance first is quickest: few bytes are the top of a short one.
		if code[i+4]+1 > 1 || code[i+3]+1 > 1 {
			continue
		}
		if b := code[i]; b&0xfe == 0xe8 || b&0xf0 == 0x80 && i > 0 && code[i-1] == 0x0f {
			from := at + uint64(i)
			found(from, from+5+uint64(signed(code[i+1:], 4)))
		}
	}
}

func (x *x86) NearJumps(code []byte, at uint64, found func(from, to uint64)) {
	for i := 0; i+2 <= len(code); i++ {
		if b := code[i]; b&0xf0 == 0x70 || b == 0xeb || b&0xfc == 0xe0 {
			from := at + uint64(i)
			found(from, from+2+uint64(int8(code[i+1])))
		}
	}
}

func (x *x86) StackSwitches(code []byte, at uint64, found func(at uint64)) {
	for i := 1; i+2 <= len(code); i++ {
		if x.long && code[i-1]&0xf8 != 0x48 {
			continue
		}
		opcode, modRM := code[i], code[i+1]
		toReg, toRM := modRM>>3&7 == sp, modRM&0xc7 == 0xc0|sp
		if x.long {
			toReg, toRM = toReg && code[i-1]&rexR == 0, toRM && code[i-1]&rexB == 0
		}
		if (opcode == 0x8b || opcode == 0x87) && toReg || (opcode == 0x89 || opcode == 0x87) && toRM {
			found(at + uint64(i))
		}
	}
}
