package insn

import "fmt"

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
	if withoutCondition(e.opcode) == opJccShort {
		return Branch
	}
	switch e.opcode {
	case opLoopne, opLoope, opLoop, opJrcxz:
		return Branch
	case opMovImmToRM:
		if e.modRM == modRMTransaction { // xbegin
			return Branch
		}
	case opCall:
		return Call
	case opJmp, opJmpShort:
		return Jump
	case opRetImm, opRet, opRetFarImm, opRetFar, opIret:
		return Return
	case opCallFar:
		return IndirectCall
	case opJmpFar:
		return IndirectJump
	case opInt:
		return SystemCall
	case opInt3, opInt1, opHlt:
		return Trap
	case opGroup5:
		switch e.extension() {
		case group5Call, group5CallFar:
			return IndirectCall
		case group5Jmp, group5JmpFar:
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
	case opSyscall, opSysenter:
		return SystemCall
	case opSysret, opUd2, opSysexit, opUd1, opUd0:
		return Trap
	}
	if withoutCondition(e.opcode) == opJcc {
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
		d.Refusal = "some kernels turn a probe on a 5-byte nop into a call, " +
			"which overwrites the red zone and kills forked children"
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
		if x.long && e.opcodeMap == map0F && e.opcode == opSyscall {
			d.Via = x.register(ax)
		}
	case Return:
		d.Pops = int64(uint16(e.immediate))
	}
	return d
}

func (x *x86) memory(e *encoding, at uint64) Memory {
	m := Memory{Base: x.register(e.rm()), Index: NoRegister, Offset: e.displacement, Size: x.wordSize()}
	m.Opaque = e.has(threadSegment|addressSize) || e.escape == escapeEVEX && e.mod() == modDisplacement8
	switch {
	case e.modRM&7 == rmHasSIB:
		m.Base = x.register(e.sib&7 | e.rex&rexB<<3)
		if index := e.sib>>3&7 | e.rex&rexX<<2; index != sp {
			m.Index = x.register(index)
		}
		if e.mod() == modNoDisplacement && e.sib&7 == rmNoBase {
			m.Base = NoRegister
		}
	case e.hasBareDisplacement():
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
	if !x.split(&e, code) || e.flow() != Branch || withoutCondition(e.opcode) != opJccShort && e.opcodeMap != map0F {
		return Condition{}, false
	}
	const carry, parity, zero, sign, overflow = 0, 1, 2, 3, 4
	truth := truthTable(5, func(flag func(int) bool) bool {
		less := flag(sign) != flag(overflow)
		tests := [8]bool{
			flag(overflow), flag(carry), flag(zero), flag(carry) || flag(zero),
			flag(sign), flag(parity), less, less || flag(zero),
		}
		// The opcode's lowest bit negates the test.
		return tests[e.opcode>>1&7] != (e.opcode&1 != 0)
	})
	bitsInEFLAGS := []uint8{carry: 0, parity: 2, zero: 6, sign: 7, overflow: 11}
	return Condition{Register: NoRegister, Bits: bitsInEFLAGS, Truth: truth}, true
}

func (x *x86) References(dst []Reference, code []byte, insts []Inst) []Reference {
	var e encoding
	for _, inst := range insts {
		if inst.Size < 5 || inst.Flow.Direct() || !x.split(&e, code[inst.Address-insts[0].Address:]) {
			continue
		}
		plain := e.opcodeMap == mapOneByte
		takesConstant := withoutRegister(e.opcode) == opMovImm || e.opcode == opMovImmToRM || e.opcode == opPushImm
		if x.layout.Fixed && plain && e.immediateBytes >= 4 && takesConstant {
			dst = append(dst, Reference{At: inst.Address, Address: x.wrap(uint64(e.immediate))})
		}
		if !e.inMemory() || e.has(threadSegment) {
			continue
		}
		m := x.memory(&e, inst.Address)
		found := Reference{At: inst.Address, Address: x.wrap(uint64(m.Offset)), Loaded: !plain || e.opcode != opLea}
		far := e.mod() == modDisplacement32
		if m.Base == NoRegister && (x.layout.Fixed || e.modRM&7 == rmNoBase) || far && x.layout.Fixed {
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

func (x *x86) FarJumps(code []byte, at uint64, found func(from, to uint64)) {
	for i := 0; i+5 <= len(code); i++ {
		// Testing the distance first is quickest: few bytes are the top of a short one.
		if code[i+4]+1 > 1 || code[i+3]+1 > 1 {
			continue
		}
		if b := code[i]; b == opCall || b == opJmp || withoutCondition(b) == opJcc && i > 0 && code[i-1] == opEscape {
			from := at + uint64(i)
			found(from, from+5+uint64(signed(code[i+1:], 4)))
		}
	}
}

func (x *x86) NearJumps(code []byte, at uint64, found func(from, to uint64)) {
	for i := 0; i+2 <= len(code); i++ {
		if b := code[i]; withoutCondition(b) == opJccShort || b == opJmpShort || within(b, opLoopne, opJrcxz) {
			from := at + uint64(i)
			found(from, from+2+uint64(int8(code[i+1])))
		}
	}
}

func (x *x86) StackSwitches(code []byte, at uint64, found func(at uint64)) {
	for i := 1; i+2 <= len(code); i++ {
		if x.long && code[i-1]&^(rexR|rexX|rexB) != rexPrefix|rexW {
			continue
		}
		opcode, modRM := code[i], code[i+1]
		toReg, toRM := modRM>>3&7 == sp, modRM>>6 == modRegister && modRM&7 == sp
		if x.long {
			toReg, toRM = toReg && code[i-1]&rexR == 0, toRM && code[i-1]&rexB == 0
		}
		if (opcode == opMovToReg || opcode == opXchg) && toReg || (opcode == opMovToRM || opcode == opXchg) && toRM {
			found(at + uint64(i))
		}
	}
}
