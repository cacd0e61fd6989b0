package insn

import "math"

// The arithmetic operations, as both the opcodes below 0x40 and the extensions of 0x80 to 0x83 number them.
const (
	aluOr            = 1
	aluAddWithCarry  = 2
	aluSubWithBorrow = 3
	aluAnd           = 4
	aluSub           = 5
	aluXor           = 6
)

const opcodeLeave = 0xc9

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
	case e.opcodeMap == mapOneByte && e.opcode == opcodeLeave:
		t.Writes.Add(x.register(bp))
	case e.opcodeMap == mapOneByte && e.opcode&0xf8 == 0x50: // push
		t.Reads.Add(x.register(e.opcode&7 | e.rex&rexB<<3))
	case e.opcodeMap == mapOneByte && e.opcode&0xf8 == 0x58: // pop, which compilers also use just to move SP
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
	takesInteger := e.opcodeMap != map0F || e.opcode == 0x2a || e.opcode == 0x6e || e.opcode == 0xc4 || e.opcode == 0x92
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
		return within(op, 0x90, 0x9f) || op == 0xba || op == 0x0d || op == 0x18
	}
	return within(op, 0x80, 0x83) || op == 0xc0 || op == 0xc1 || op == 0xc6 || op == 0xc7 || within(op, 0xd0, 0xd3) || op >= 0xf6
}

// operands returns the registers that an integer instruction names, apart from those of an address.
func (x *x86) operands(e *encoding) (named Registers) {
	add := func(number uint8) {
		named.Add(x.register(number))
		if isByteForm := e.opcode&1 == 0 && e.opcode != 0x90; isByteForm && e.rex == 0 {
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
	case op < 0x40, within(op, 0x80, 0x83):
		x.arithmeticTransfer(t, e)
	case op == 0x89 && !e.inMemory():
		t.Operation = Copied
		overwrite(e.reg(), true)
	case op == 0x8b && !e.inMemory():
		t.Operation = Copied
		overwrite(e.rm(), true)
	case op == 0x8b, op == 0x8d, op == 0x63, op == 0x69, op == 0x6b: // mov, lea, movsxd, imul
		overwrite(e.rm(), !e.inMemory())
	case within(op, 0xb0, 0xbf), op == 0xc6, op == 0xc7:
		t.setConstant(e.immediate)
		overwrite(0, false)
	case op == 0x84, op == 0x85, op == 0xa8, op == 0xa9: // test
		t.SetsFlags = true
	case op == 0xc1, op == 0xd1, op == 0xd3:
		t.Operation, t.SetsFlags = Shifted, true
	case op == 0x98: // cdqe
	case op == 0xf7, op == 0xff, within(op, 0x40, 0x4f): // not, neg, inc, dec
		t.SetsFlags = true
	default:
		t.To = NoRegister
	}
	t.Uses = addressing | x.certainSources(e)
	if t.Bits == 8 && t.To != NoRegister && x.writesHighByte(e, out) {
		t.To = NoRegister
	}
}

// certainSources covers the instructions with which a caller usually takes a result.
func (x *x86) certainSources(e *encoding) (used Registers) {
	op, plain := e.opcode, e.opcodeMap == mapOneByte
	withItself := !e.inMemory() && e.reg() == e.rm()
	switch {
	case plain && (op == 0x84 || op == 0x85), plain && op < 0x40 && op&7 < 4 && !withItself: // test, arithmetic
		return x.sources(e)
	case plain && (op == 0x88 || op == 0x89):
		used.Add(x.register(e.reg()))
	case plain && (op == 0x98 || op == 0xa8 || op == 0xa9 || op == 0x3c || op == 0x3d): // cdqe, test, cmp
		used.Add(x.register(ax))
	case e.inMemory():
	case plain && (op == 0x63 || op == 0x8b || op == 0xc1), !plain && op&0xf6 == 0xb6, // moves and shifts
		plain && within(op, 0x80, 0x83) && e.extension() != aluOr && (e.extension() != aluAnd || e.immediate != 0):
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
	case within(op, 0x40, 0x4f): // cmov
		t.Operation, t.UsesFlags, t.FromMemory = Copied, true, e.inMemory()
		t.From = x.sources(e)
	case within(op, 0x90, 0x9f): // set
		t.Operation, t.UsesFlags = Tested, true
		overwrite(0, false)
	case op == 0xb6:
		t.setConstant(math.MaxUint8)
	case op == 0xb7:
		t.setConstant(math.MaxUint16)
	case op == 0xaf, op == 0xb8, op == 0xbc, op == 0xbd: // imul and bit counts
		t.SetsFlags = true
	case op == 0xbe, op == 0xbf, within(op, 0xc8, 0xcf): // movsx, bswap
	default:
		t.To = NoRegister
	}
	if extends := e.opcode&0xf6 == 0xb6; extends && e.inMemory() {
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
	if e.opcode >= 0x80 {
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
