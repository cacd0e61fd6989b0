package insn

// outputs lists what an instruction writes, apart from the flags and vector registers.
type outputs uint16

const (
	unlisted  outputs = 0
	listed    outputs = 1 << iota
	toReg             // the register in ModRM's reg field
	toRM              // ModRM's register or memory
	toMemory          // ModRM's memory; a register there is a vector register
	toOpcode          // the register in the opcode's low bits
	toVVVV            // the register in a VEX prefix
	toAX              // implied
	toDX              // implied
	byteSized         // the registers written are bytes
	noAccess          // ModRM's memory is not touched
	vectorSized
	idle
)

// effect fills in what e does, if it is on the list of instructions whose whole effect is known.
func (x *x86) effect(d *Detail, e *encoding) {
	if x.stackEffect(d, e) {
		d.Known = true
		return
	}
	out := e.outputs()
	if out == unlisted {
		return
	}
	write := func(when outputs, number uint8) {
		if out&when == 0 {
			return
		}
		if out&byteSized != 0 && e.rex == 0 {
			number &= 3 // ah, ch, dh and bh
		}
		d.Writes.Add(x.register(number))
	}
	write(toReg, e.reg())
	write(toOpcode, e.opcodeRegister())
	write(toVVVV, e.vvvv)
	write(toAX, ax)
	write(toDX, dx)
	if !e.inMemory() {
		write(toRM, e.rm())
	} else if out&noAccess == 0 {
		d.Stores = out&(toRM|toMemory) != 0
		d.Loads = !d.Stores
		if out&vectorSized != 0 {
			d.Memory.Size = 16
			if e.escape != 0 {
				d.Memory.Size = 64
			}
		}
	}
	d.Idle = out&idle != 0
	plain := e.opcodeMap == mapOneByte
	d.Adds = plain && (e.opcode == opAddToRM || e.opcode == opAddToReg || e.opcode == opLea && d.Memory.Index != NoRegister)
	if plain && (withoutRegister(e.opcode) == opMovImm || e.opcode == opMovImmToRM && !e.inMemory()) && !e.narrow() {
		d.SetsConstant, d.Constant = true, e.immediate
	}
	d.Known = !d.Writes.Has(x.register(sp))
	d.ReplacesSP = !d.Known && plain && x.replacesSP(d, e)
}

// replacesSP examines a one-byte opcode that writes SP.
func (x *x86) replacesSP(d *Detail, e *encoding) bool {
	switch e.opcode {
	case opXchg:
		return true
	case opMovToRM:
		return e.reg() != bp
	case opMovToReg:
		return e.inMemory() || e.rm() != bp
	case opLea:
		return d.Memory.Base != x.register(bp) && d.Memory.Base != x.register(sp)
	}
	return false
}

// stackEffect handles the instructions that move SP by a constant.
func (x *x86) stackEffect(d *Detail, e *encoding) bool {
	if e.opcodeMap != mapOneByte || e.has(operandSize|addressSize) {
		return false
	}
	word, stack := x.wordSize(), x.register(sp)
	whole := !x.long || e.rex&rexW != 0
	adjustsSP := (e.opcode == opALUImm || e.opcode == opALUImm8) && whole && !e.inMemory() && e.rm() == sp
	switch op := e.opcode; {
	case withoutRegister(op) == opPush, op == opPushImm, op == opPushImm8,
		op == opGroup5 && e.extension() == group5Push && !e.inMemory():
		d.Grows, d.Stores = word, true
		d.Memory = Memory{Base: stack, Index: NoRegister, Offset: -word, Size: word}
	case withoutRegister(op) == opPop && e.opcodeRegister() != sp:
		d.Grows, d.Loads = -word, true
		d.Memory = Memory{Base: stack, Index: NoRegister, Size: word}
		d.Writes.Add(x.register(e.opcodeRegister()))
	case adjustsSP && e.extension() == aluSub:
		d.Grows = e.immediate
	case adjustsSP && e.extension() == aluAdd:
		d.Grows = -e.immediate
	case op == opLea && whole && e.reg() == sp && d.Memory.Base == stack && d.Memory.Index == NoRegister:
		d.Grows = -e.displacement
	default:
		return false
	}
	return true
}

func (e *encoding) outputs() outputs {
	switch {
	case e.escape == escapeXOP:
		return unlisted
	case e.opcodeMap == mapOneByte:
		return e.oneByteOutputs()
	case e.opcodeMap == map0F && e.escape == 0:
		if out := e.twoByteOutputs(); out != unlisted {
			return out
		}
	}
	if out := e.vectorOutputs(); out != unlisted {
		return out | vectorSized
	}
	return unlisted
}

// sized marks the byte form of an opcode pair.
func (e *encoding) sized(out outputs) outputs {
	if e.opcode&1 == 0 {
		return out | byteSized
	}
	return out
}

func within(op, first, last uint8) bool { return first <= op && op <= last }

func (e *encoding) oneByteOutputs() outputs {
	op := e.opcode
	switch {
	case op < opIncFirst && op&7 < 6: // each arithmetic operation has six forms: three destinations in two sizes
		if op>>3 == aluCompare {
			return listed
		}
		return e.sized([3]outputs{toRM, toReg, toAX}[op&7>>1])
	case within(op, opIncFirst, opDecLast), within(op, opMovImm, opMovImmLast): // inc and dec, in 32-bit code; mov
		return toOpcode
	case within(op, opMovImm8, opMovImm8Last):
		return toOpcode | byteSized
	}
	switch op {
	case opMovsxd:
		if e.rex&rexW != 0 {
			return toReg
		}
	case opImulImm, opImulImm8:
		return toReg
	case opALU8Imm, opALUImm, opALUImm8:
		if e.extension() == aluCompare {
			return listed
		}
		return e.sized(toRM)
	case opTest8, opTest, opTestAL, opTestAX, opCld:
		return listed
	case opXchg8, opXchg:
		return e.sized(toRM | toReg)
	case opMovToRM8, opMovToRM, opShiftByImm8, opShiftByImm, opShiftByOne8, opShiftByOne, opShiftByCL8, opShiftByCL:
		return e.sized(toRM)
	case opMovToReg8, opMovToReg:
		return e.sized(toReg)
	case opLea:
		return toReg | noAccess
	case opNop:
		if e.rex&rexB != 0 {
			return toOpcode | toAX
		}
		return idle
	case opCdqe:
		return toAX
	case opCqo:
		return toDX
	case opMovImmToRM8, opMovImmToRM:
		if e.extension() == 0 {
			return e.sized(toRM)
		}
	case opUnary8, opUnary: // test, not, neg, mul; a division may trap
		return [8]outputs{listed, listed, e.sized(toRM), e.sized(toRM), toAX | toDX, toAX | toDX}[e.extension()]
	case opIncDec8, opGroup5:
		if e.extension() <= group5Dec {
			return e.sized(toRM)
		}
	}
	return unlisted
}

func (e *encoding) twoByteOutputs() outputs {
	op := e.opcode
	switch {
	case within(op, opCmov, opCmovLast):
		return toReg
	case within(op, opSet, opSetLast):
		return toRM | byteSized
	case within(op, opBswap, opBswapLast):
		return toOpcode
	}
	switch op {
	case opPrefetchw, opPrefetch:
		return noAccess
	case opEndbr:
		if e.has(repeat) && (e.modRM == modRMEndbr64 || e.modRM == modRMEndbr32) {
			return idle
		}
	case opLongNop:
		return idle | noAccess
	case opBt:
		return listed
	case opShldByImm, opShldByCL, opShrdByImm, opShrdByCL:
		return toRM
	case opImul, opMovzx8, opMovzx16, opPopcnt, opBsf, opBsr, opMovsx8, opMovsx16:
		return toReg
	case opCmpxchg8, opCmpxchg:
		return e.sized(toRM | toAX)
	case opBitTestImm:
		if e.extension() == extensionBt {
			return listed
		}
		return toRM
	case opXadd8, opXadd:
		return e.sized(toRM | toReg)
	}
	return unlisted
}

// vectorOutputs covers SSE and its VEX and EVEX forms, which share their opcodes.
func (e *encoding) vectorOutputs() outputs {
	switch e.opcodeMap {
	case map0F:
		return e.vectorOutputs0F()
	case map0F38:
		return e.vectorOutputs0F38()
	case map0F3A:
		switch op := e.opcode; {
		case op <= 0x0f, op == 0x46: // permutes, rounding, blends, palignr
			return listed
		case within(op, 0x1e, 0x22), op == 0x18, op == 0x38, op == 0x3e, op == 0x3f: // compares and inserts
			return listed
		case op == 0x25, op == 0x44: // vpternlog, pclmulqdq
			return listed
		case op == 0xce, op == 0xcf: // Galois field arithmetic
			return listed
		case op == 0xf0 && e.escape == escapeVEX3: // rorx
			return toReg
		}
	}
	return unlisted
}

func (e *encoding) vectorOutputs0F() outputs {
	op := e.opcode
	switch op {
	case 0x10, 0x12, 0x14, 0x15, 0x16, 0x28, 0x2a, 0x2e, 0x2f, 0xc2, 0xc4, 0xc6: // loads, compares and shuffles
		return listed
	case 0x11, 0x13, 0x17, 0x29, 0x2b, 0x7f, 0xd6, 0xe7: // stores
		return toMemory
	case 0x2c, 0x2d, 0x50, 0xc5, 0xd7: // conversions to integers, movmsk, pextrw
		return toReg
	case opMovdFromXMM:
		if e.has(repeat) {
			return listed
		}
		return toRM
	case opKmovFromReg:
		return listed
	case opKmovToReg:
		return toReg
	case opMaskmov: // a masked store through di
		return unlisted
	}
	if within(op, 0x51, 0x77) || within(op, 0xd0, 0xfe) { // arithmetic among vectors
		return listed
	}
	return unlisted
}

func (e *encoding) vectorOutputs0F38() outputs {
	op := e.opcode
	if e.escape == escapeVEX3 {
		switch op {
		case 0xf2, 0xf5, 0xf7: // andn, bzhi, pdep, pext, bextr and shifts
			return toReg
		case 0xf3: // blsr, blsmsk, blsi
			return toVVVV
		case 0xf6: // mulx
			return toReg | toVVVV
		}
	}
	switch {
	case e.has(repeat) && op != 0x26 && op != 0x27: // narrowing moves, which may store
		return unlisted
	case op <= 0x0b, within(op, 0x17, 0x2b), within(op, 0x30, 0x40): // arithmetic, tests and widening moves
		return listed
	case within(op, 0x58, 0x5a), within(op, 0x75, 0x7f), op == 0x8d: // broadcasts and permutes
		return listed
	case e.escape != 0 && (within(op, 0x96, 0x9f) || within(op, 0xa6, 0xaf) || within(op, 0xb6, 0xbf)):
		return listed // fused multiply-add
	}
	return unlisted
}
