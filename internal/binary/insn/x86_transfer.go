package insn

import "math"

func (x *x86) Transfer(code []byte, at uint64) Transfer {
	var e encoding
	if !x.split(&e, code) {
		return unknownTransfer
	}
	d := x.Inspect(code, at)
	t := Transfer{To: NoRegister, Writes: d.Writes}
	if e.inMemory() && !d.Idle {
		t.Reads.Add(d.Memory.Base)
		t.Reads.Add(d.Memory.Index)
	}
	out := e.outputs()
	switch flow := e.flow(); {
	case flow == SystemCall:
		return unknownTransfer
	case flow != Next:
		t.Reads.Add(d.Via)
		t.UsesFlags = flow == Branch
	case d.Idle:
	case e.opcodeMap == mapOneByte && e.opcode == opLeave:
		t.Writes.Add(x.register(bp))
	case e.opcodeMap == mapOneByte && withoutRegister(e.opcode) == opPush:
		t.Reads.Add(x.register(e.opcodeRegister()))
	case e.opcodeMap == mapOneByte && withoutRegister(e.opcode) == opPop: // compilers also use it just to move SP
	case out == unlisted:
		return unknownTransfer
	case out&vectorSized != 0:
		x.vectorTransfer(&t, &e)
	default:
		x.integerTransfer(&t, &e, out)
	}
	return t
}

func (x *x86) vectorTransfer(t *Transfer, e *encoding) {
	takesInteger := e.opcodeMap != map0F ||
		e.opcode == opCvtsi2s || e.opcode == opMovdToXMM || e.opcode == opPinsrw || e.opcode == opKmovFromReg
	if takesInteger && e.hasModRM && !e.inMemory() {
		t.Reads.Add(x.register(e.rm()))
	}
	if takesInteger && e.escape != 0 {
		t.Reads.Add(x.register(e.vvvv))
	}
	t.To, t.Bits = t.Writes.only(), e.operandBits()
}

func (e *encoding) operandBits() int {
	switch {
	case e.rex&rexW != 0:
		return 64
	case e.has(operandSize):
		return 16
	}
	return 32
}

// hasExtension reports an instruction whose reg field is part of its opcode.
func (e *encoding) hasExtension() bool {
	op := e.opcode
	if e.opcodeMap == map0F {
		return within(op, opSet, opSetLast) || op == opBitTestImm || op == opPrefetchw || op == opPrefetch
	}
	return within(op, opALU8Imm, opALUImm8) || op == opShiftByImm8 || op == opShiftByImm ||
		op == opMovImmToRM8 || op == opMovImmToRM || within(op, opShiftByOne8, opShiftByCL) || op >= opUnary8
}

// operands returns the registers that an integer instruction names, apart from those of an address.
func (x *x86) operands(e *encoding) (named Registers) {
	add := func(number uint8) {
		named.Add(x.register(number))
		if isByteForm := e.opcode&1 == 0 && e.opcode != opNop; isByteForm && e.rex == 0 {
			named.Add(x.register(number & 3)) // perhaps ah, ch, dh or bh
		}
	}
	switch {
	case !e.hasModRM:
		named.Add(x.register(ax))
	case !e.hasExtension():
		add(e.reg())
	}
	if e.hasModRM && !e.inMemory() {
		add(e.rm())
	}
	return named
}

func (x *x86) integerTransfer(t *Transfer, e *encoding, out outputs) {
	addressing := t.Reads
	t.To, t.Bits = t.Writes.only(), e.operandBits()
	t.Reads |= x.operands(e) | t.Writes
	if out&byteSized != 0 {
		t.Bits = 8
	}
	// overwrite says that the destination's old value plays no part.
	overwrite := func(source uint8, fromRegister bool) {
		t.Reads = addressing
		if fromRegister {
			t.Reads.Add(x.register(source))
			t.From.Add(x.register(source))
		}
	}
	switch op := e.opcode; {
	case e.opcodeMap == map0F:
		x.escapedTransfer(t, e, overwrite)
	case op < opIncFirst, within(op, opALU8Imm, opALUImm8):
		x.arithmeticTransfer(t, e)
	case x.takesLocalAddress(e, addressing): // It is never a result. If nothing seems to use it, inline assembly does.
		t.To = NoRegister
		overwrite(0, false)
	case op == opMovToRM && !e.inMemory():
		t.Operation = Copied
		overwrite(e.reg(), true)
	case op == opMovToReg && !e.inMemory():
		t.Operation = Copied
		overwrite(e.rm(), true)
	case op == opMovToReg, op == opLea, op == opMovsxd, op == opImulImm, op == opImulImm8:
		overwrite(e.rm(), !e.inMemory())
	case within(op, opMovImm8, opMovImmLast), op == opMovImmToRM8, op == opMovImmToRM:
		t.setConstant(e.immediate)
		overwrite(0, false)
	case op == opTest8, op == opTest, op == opTestAL, op == opTestAX:
		t.SetsFlags = true
	case op == opShiftByImm, op == opShiftByOne, op == opShiftByCL:
		t.Operation, t.SetsFlags = Shifted, true
	case op == opCdqe:
	case op == opUnary, op == opGroup5, within(op, opIncFirst, opDecLast): // not, neg, inc, dec
		t.SetsFlags = true
	default:
		t.To = NoRegister
	}
	t.Uses = addressing | x.certainSources(e)
	if t.Bits == 8 && t.To != NoRegister && x.writesHighByte(e, out) {
		t.To = NoRegister
	}
}

// takesLocalAddress reports a lea or mov that puts an address on the stack in a register.
func (x *x86) takesLocalAddress(e *encoding, addressing Registers) bool {
	if e.opcode == opLea {
		return addressing.Has(x.register(sp))
	}
	return e.opcode == opMovToRM && !e.inMemory() && e.reg() == sp
}

// certainSources covers the instructions with which a caller usually takes a result.
func (x *x86) certainSources(e *encoding) (used Registers) {
	op, plain := e.opcode, e.opcodeMap == mapOneByte
	withItself := !e.inMemory() && e.reg() == e.rm()
	switch {
	case plain && (op == opTest8 || op == opTest), plain && op < opIncFirst && op&7 < 4 && !withItself: // test, arithmetic
		return x.sources(e)
	case plain && (op == opMovToRM8 || op == opMovToRM):
		used.Add(x.register(e.reg()))
	case plain && (op == opCdqe || op == opTestAL || op == opTestAX || op == opCmpAL || op == opCmpAX):
		used.Add(x.register(ax))
	case e.inMemory():
	case plain && (op == opMovsxd || op == opMovToReg || op == opShiftByImm),
		!plain && extendsOperand(op),
		plain && within(op, opALU8Imm, opALUImm8) &&
			e.extension() != aluOr && (e.extension() != aluAnd || e.immediate != 0):
		used.Add(x.register(e.rm()))
	}
	return used
}

func (x *x86) writesHighByte(e *encoding, out outputs) bool {
	const firstHighByte = 4
	return e.rex == 0 && (out&toRM != 0 && e.rm() >= firstHighByte || out&toReg != 0 && e.reg() >= firstHighByte ||
		out&toOpcode != 0 && e.opcode&7 >= firstHighByte)
}

func (x *x86) escapedTransfer(t *Transfer, e *encoding, overwrite func(source uint8, fromRegister bool)) {
	switch op := e.opcode; {
	case within(op, opCmov, opCmovLast):
		t.Operation, t.UsesFlags, t.FromMemory = Copied, true, e.inMemory()
		t.From = x.sources(e)
	case within(op, opSet, opSetLast):
		t.Operation, t.UsesFlags = Tested, true
		overwrite(0, false)
	case op == opMovzx8:
		t.setConstant(math.MaxUint8)
	case op == opMovzx16:
		t.setConstant(math.MaxUint16)
	case op == opImul, op == opPopcnt, op == opBsf, op == opBsr:
		t.SetsFlags = true
	case op == opMovsx8, op == opMovsx16, within(op, opBswap, opBswapLast):
	default:
		t.To = NoRegister
	}
	if extendsOperand(e.opcode) && e.inMemory() {
		overwrite(0, false)
	}
}

// sources returns the two whole registers, or the one, that an instruction with a ModRM byte combines.
func (x *x86) sources(e *encoding) (from Registers) {
	from.Add(x.register(e.reg()))
	if !e.inMemory() {
		from.Add(x.register(e.rm()))
	}
	return from
}

func (x *x86) arithmeticTransfer(t *Transfer, e *encoding) {
	operation, hasConstant := e.opcode>>3, e.immediateBytes > 0
	if e.opcode >= opALU8Imm {
		operation = e.extension()
	}
	t.SetsFlags = true
	t.UsesFlags = operation == aluAddWithCarry || operation == aluSubWithBorrow
	withItself := !hasConstant && !e.inMemory() && e.reg() == e.rm()
	switch {
	case withItself && (operation == aluXor || operation == aluSub):
		t.setConstant(0)
		t.Reads = 0
	case operation == aluAnd && hasConstant && e.immediate >= 0:
		t.setConstant(e.immediate)
	case operation == aluOr && hasConstant && e.immediate == -1:
		t.Reads = 0
	case operation != aluAnd && operation != aluOr && operation != aluXor:
	case hasConstant && e.immediate == 1: // how a bool is set or negated
		t.Operation, t.From = Copied, t.Writes
	case !hasConstant:
		t.Operation, t.From, t.FromMemory = Copied, x.sources(e), e.inMemory()
	}
}
