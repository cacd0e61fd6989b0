package insn

// refusal follows arch/x86/kernel/uprobes.c, taking the worst behaviour of any kernel since 5.10.
func (e *encoding) refusal() string {
	switch {
	case e.escape != 0:
		return "many kernels mistake a VEX, EVEX or XOP instruction for another, and refuse it or skip it"
	case e.has(lock):
		return "the kernel refuses a lock prefix"
	case e.has(dataSegment | flatSegment):
		return "the kernel refuses a segment or notrack prefix"
	case e.has(addressSize) && e.hasModRM && e.modRM&0xc7 == 5:
		return "the kernel cannot relocate a shortened address"
	case e.has(operandSize) && e.flow().Direct():
		return "the kernel refuses a branch with an operand-size prefix"
	case e.opcodeMap == mapOneByte:
		return e.oneByteRefusal()
	case e.opcodeMap == map0F:
		return e.twoByteRefusal()
	}
	return ""
}

// becomesCall follows can_optimize and insn_is_nop: any five bytes of 64-bit code that do nothing.
func (x *x86) becomesCall(e *encoding) bool {
	const callSize = 5
	if !x.long || e.size != callSize || e.escape != 0 {
		return false
	}
	if e.opcodeMap != mapOneByte {
		return e.opcodeMap == map0F && e.opcode == 0x1f // nopl
	}
	wide := e.rex&rexW != 0
	switch e.opcode {
	case 0x90: // nop, with prefixes
		return true
	case 0xe9, 0xeb: // jmp to the next instruction
		return e.immediate == 0
	case 0x89: // mov of a register to itself
		return wide && !e.inMemory() && e.reg() == e.rm()
	case 0x8d: // lea of a register to itself
		from := x.memory(e, 0)
		return wide && from.Base == x.register(e.reg()) && from.Index == NoRegister && from.Offset == 0
	}
	return false
}

const (
	refusedOpcode = "the kernel refuses this opcode"
	refusedTrap   = "it raises a trap of its own, which the kernel cannot tell from a probe's"
	refusedSystem = "a system call cannot be single-stepped safely"
	refusedFar    = "it changes a segment, which cannot be single-stepped safely"
)

func (e *encoding) oneByteRefusal() string {
	switch e.opcode {
	case 0xcc, 0xce, 0xf1:
		return refusedTrap
	case 0xcd:
		return refusedSystem
	case 0x6c, 0x6d, 0x6e, 0x6f, 0xe4, 0xe5, 0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, 0xf4, 0xfa, 0xfb:
		return refusedOpcode
	case 0x07, 0x17, 0x1f, 0x8e, 0x9a, 0xca, 0xcb, 0xcf, 0xea:
		return refusedFar
	case 0xff:
		if e.extension() == 3 || e.extension() == 5 {
			return refusedFar
		}
	case 0x9c, 0x9d:
		return "single-stepping it lets the trap flag escape into the program"
	case 0x90:
		if e.rex&rexB != 0 {
			return "the kernel mistakes this exchange for a nop and skips it"
		}
	case 0xa4, 0xa5, 0xa6, 0xa7, 0xaa, 0xab, 0xac, 0xad, 0xae, 0xaf:
		if e.has(repeat | repeatNot) {
			return "a probe on a repeated string instruction fires for every element"
		}
	case 0xc6, 0xc7:
		if e.modRM == 0xf8 {
			return "a transaction cannot be single-stepped"
		}
	}
	return ""
}

// The kernel lists these as unsupported, although a slip in its test lets them through.
func (e *encoding) twoByteRefusal() string {
	switch e.opcode {
	case 0x05, 0x34:
		return refusedSystem
	case 0x0b, 0xb9, 0xff:
		return refusedTrap
	case 0x00, 0x01, 0x06, 0x07, 0x08, 0x09, 0x30, 0x35, 0x37, 0x79, 0xa6, 0xa7, 0xae:
		return refusedOpcode
	case 0xb2:
		return refusedFar
	}
	return ""
}

// emulated holds for an instruction that is not refused. Long nops are left out: only recent kernels emulate them.
func (e *encoding) emulated() bool {
	switch {
	case e.opcodeMap == map0F:
		return e.opcode&0xf0 == 0x80
	case e.opcodeMap != mapOneByte:
		return false
	case e.opcode&0xf8 == 0x50:
		return e.size == 1 || e.size == 2 && e.rex == 0x40|rexB
	}
	return e.opcode&0xf0 == 0x70 || e.opcode == 0x90 || e.opcode == 0xe8 || e.opcode == 0xe9 || e.opcode == 0xeb
}
