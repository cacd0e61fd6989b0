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
	write(toOpcode, e.opcode&7|e.rex&rexB<<3)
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
	d.Adds = plain && (e.opcode == 0x01 || e.opcode == 0x03 || e.opcode == 0x8d && d.Memory.Index != NoRegister)
	if plain && (e.opcode&0xf8 == 0xb8 || e.opcode == 0xc7 && !e.inMemory()) && !e.narrow() {
		d.SetsConstant, d.Constant = true, e.immediate
	}
	d.Known = !d.Writes.Has(x.register(sp))
	d.ReplacesSP = !d.Known && plain && x.replacesSP(d, e)
}

// replacesSP examines a one-byte opcode that writes SP.
func (x *x86) replacesSP(d *Detail, e *encoding) bool {
	switch e.opcode {
	case 0x87:
		return true
	case 0x89:
		return e.reg() != bp
	case 0x8b:
		return e.inMemory() || e.rm() != bp
	case 0x8d:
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
	switch op := e.opcode; {
	case op&0xf8 == 0x50, op == 0x68, op == 0x6a, op == 0xff && e.extension() == 6 && !e.inMemory():
		d.Grows, d.Stores = word, true
		d.Memory = Memory{Base: stack, Index: NoRegister, Offset: -word, Size: word}
	case op&0xf8 == 0x58 && op&7|e.rex&rexB<<3 != sp:
		d.Grows, d.Loads = -word, true
		d.Memory = Memory{Base: stack, Index: NoRegister, Size: word}
		d.Writes.Add(x.register(op&7 | e.rex&rexB<<3))
	case (op == 0x81 || op == 0x83) && whole && !e.inMemory() && e.rm() == sp && e.extension() == 5:
		d.Grows = e.immediate
	case (op == 0x81 || op == 0x83) && whole && !e.inMemory() && e.rm() == sp && e.extension() == 0:
		d.Grows = -e.immediate
	case op == 0x8d && whole && e.reg() == sp && d.Memory.Base == stack && d.Memory.Index == NoRegister:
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
	const compare = 7
	op := e.opcode
	switch {
	case op < 0x40 && op&7 < 6:
		if op>>3 == compare {
			return listed
		}
		return e.sized([3]outputs{toRM, toReg, toAX}[op&7>>1])
	case within(op, 0x40, 0x4f), within(op, 0xb8, 0xbf): // inc and dec, in 32-bit code; mov
		return toOpcode
	case within(op, 0xb0, 0xb7):
		return toOpcode | byteSized
	}
	switch op {
	case 0x63:
		if e.rex&rexW != 0 {
			return toReg
		}
	case 0x69, 0x6b:
		return toReg
	case 0x80, 0x81, 0x83:
		if e.extension() == compare {
			return listed
		}
		return e.sized(toRM)
	case 0x84, 0x85, 0xa8, 0xa9, 0xfc:
		return listed
	case 0x86, 0x87:
		return e.sized(toRM | toReg)
	case 0x88, 0x89, 0xc0, 0xc1, 0xd0, 0xd1, 0xd2, 0xd3:
		return e.sized(toRM)
	case 0x8a, 0x8b:
		return e.sized(toReg)
	case 0x8d:
		return toReg | noAccess
	case 0x90:
		if e.rex&rexB != 0 {
			return toOpcode | toAX
		}
		return idle
	case 0x98:
		return toAX
	case 0x99:
		return toDX
	case 0xc6, 0xc7:
		if e.extension() == 0 {
			return e.sized(toRM)
		}
	case 0xf6, 0xf7: // test, not, neg, mul; a division may trap
		return [8]outputs{listed, listed, e.sized(toRM), e.sized(toRM), toAX | toDX, toAX | toDX}[e.extension()]
	case 0xfe, 0xff:
		if e.extension() < 2 {
			return e.sized(toRM)
		}
	}
	return unlisted
}

func (e *encoding) twoByteOutputs() outputs {
	op := e.opcode
	switch {
	case within(op, 0x40, 0x4f): // cmov
		return toReg
	case within(op, 0x90, 0x9f): // set
		return toRM | byteSized
	case within(op, 0xc8, 0xcf): // bswap
		return toOpcode
	}
	switch op {
	case 0x0d, 0x18: // prefetch
		return noAccess
	case 0x1e:
		if e.has(repeat) && e.modRM&0xfe == 0xfa { // endbr
			return idle
		}
	case 0x1f:
		return idle | noAccess
	case 0xa3: // bt
		return listed
	case 0xa4, 0xa5, 0xac, 0xad:
		return toRM
	case 0xaf, 0xb6, 0xb7, 0xb8, 0xbc, 0xbd, 0xbe, 0xbf:
		return toReg
	case 0xb0, 0xb1: // cmpxchg
		return e.sized(toRM | toAX)
	case 0xba:
		if e.extension() == 4 {
			return listed
		}
		return toRM
	case 0xc0, 0xc1: // xadd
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
		case op <= 0x0f, within(op, 0x1e, 0x22), op == 0x18, op == 0x25, op == 0x38, op == 0x3e, op == 0x3f, op == 0x44, op == 0x46:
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
	case 0x10, 0x12, 0x14, 0x15, 0x16, 0x28, 0x2a, 0x2e, 0x2f, 0xc2, 0xc4, 0xc6:
		return listed
	case 0x11, 0x13, 0x17, 0x29, 0x2b, 0x7f, 0xd6, 0xe7:
		return toMemory
	case 0x2c, 0x2d, 0x50, 0xc5, 0xd7:
		return toReg
	case 0x7e:
		if e.has(repeat) {
			return listed
		}
		return toRM
	case 0x92: // kmov
		return listed
	case 0x93:
		return toReg
	case 0xf7: // a masked store through di
		return unlisted
	}
	if within(op, 0x51, 0x77) || within(op, 0xd0, 0xfe) {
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
		case 0xf3:
			return toVVVV
		case 0xf6: // mulx
			return toReg | toVVVV
		}
	}
	switch {
	case e.has(repeat) && op != 0x26 && op != 0x27: // narrowing moves, which may store
		return unlisted
	case op <= 0x0b, within(op, 0x17, 0x2b), within(op, 0x30, 0x40), within(op, 0x58, 0x5a), within(op, 0x75, 0x7f), op == 0x8d:
		return listed
	case e.escape != 0 && (within(op, 0x96, 0x9f) || within(op, 0xa6, 0xaf) || within(op, 0xb6, 0xbf)): // fused multiply-add
		return listed
	}
	return unlisted
}
