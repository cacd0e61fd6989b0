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
	case e.has(addressSize) && e.hasModRM && e.hasBareDisplacement():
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
		return e.opcodeMap == map0F && e.opcode == opLongNop
	}
	wide := e.rex&rexW != 0
	switch e.opcode {
	case opNop: // nop, with prefixes
		return true
	case opJmp, opJmpShort: // jmp to the next instruction
		return e.immediate == 0
	case opMovToRM: // mov of a register to itself
		return wide && !e.inMemory() && e.reg() == e.rm()
	case opLea: // lea of a register to itself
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
	case opInt3, opInto, opInt1:
		return refusedTrap
	case opInt:
		return refusedSystem
	case opIns8, opIns, opOuts8, opOuts, opInImm8, opInImm, opOutImm8, opOutImm,
		opIn8, opIn, opOut8, opOut, opHlt, opCli, opSti:
		return refusedOpcode
	case opPopES, opPopSS, opPopDS, opMovToSegment, opCallFar, opRetFarImm, opRetFar, opIret, opJmpFar:
		return refusedFar
	case opGroup5:
		if e.extension() == group5CallFar || e.extension() == group5JmpFar {
			return refusedFar
		}
	case opPushf, opPopf:
		return "single-stepping it lets the trap flag escape into the program"
	case opNop:
		if e.rex&rexB != 0 {
			return "the kernel mistakes this exchange for a nop and skips it"
		}
	case opMovs8, opMovs, opCmps8, opCmps, opStos8, opStos, opLods8, opLods, opScas8, opScas:
		if e.has(repeat | repeatNot) {
			return "a probe on a repeated string instruction fires for every element"
		}
	case opMovImmToRM8, opMovImmToRM:
		if e.modRM == modRMTransaction {
			return "a transaction cannot be single-stepped"
		}
	}
	return ""
}

// The kernel lists these as unsupported, although a slip in its test lets them through.
func (e *encoding) twoByteRefusal() string {
	switch e.opcode {
	case opSyscall, opSysenter:
		return refusedSystem
	case opUd2, opUd1, opUd0:
		return refusedTrap
	case opGroup6, opGroup7, opClts, opSysret, opInvd, opWbinvd, opWrmsr,
		opSysexit, opGetsec, opVmwrite, opPadlockHash, opPadlock, opGroup15:
		return refusedOpcode
	case opLss:
		return refusedFar
	}
	return ""
}

// emulated holds for an instruction that is not refused. Long nops are left out: only recent kernels emulate them.
func (e *encoding) emulated() bool {
	switch {
	case e.opcodeMap == map0F:
		return withoutCondition(e.opcode) == opJcc
	case e.opcodeMap != mapOneByte:
		return false
	case withoutRegister(e.opcode) == opPush:
		return e.size == 1 || e.size == 2 && e.rex == rexPrefix|rexB
	}
	op := e.opcode
	return withoutCondition(op) == opJccShort || op == opNop || op == opCall || op == opJmp || op == opJmpShort
}
