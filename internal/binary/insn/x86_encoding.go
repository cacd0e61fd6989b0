package insn

import "encoding/binary"

// The kernel judges an instruction by its prefixes and opcode bytes, which x86asm does not expose, and x86asm
// gives some lengths wrongly. So instructions are split into their fields here, and x86asm names them.

// What follows each opcode, a row for each high nibble:
//
//	.  nothing      m  ModRM           b  imm8           B  ModRM, imm8
//	w  imm16        z  imm16 or 32     Z  ModRM, z       v  imm16, 32 or 64
//	j  rel32        o  an address      f  a far pointer  e  imm16, imm8
//	g  ModRM, and an immediate for TEST                  p  it is a prefix    x  unknown
const (
	oneByteOperands = "" +
		"mmmmbz..mmmmbz.x" + "mmmmbz..mmmmbz.." + "mmmmbzp.mmmmbzp." + "mmmmbzp.mmmmbzp." +
		"................" + "................" + "..mmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZBBmmmmmmmmmmmm" + "..........f....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." + "mmmmbbx.mmmmmmmm" + "bbbbbbbbjjfb...." + "p.pp..gg......mm"
	// longOperands is the same for 64-bit code.
	longOperands = "" +
		"mmmmbzxxmmmmbzxx" + "mmmmbzxxmmmmbzxx" + "mmmmbzpxmmmmbzpx" + "mmmmbzpxmmmmbzpx" +
		"pppppppppppppppp" + "................" + "xxxmppppzZbB...." + "bbbbbbbbbbbbbbbb" +
		"BZxBmmmmmmmmmmmm" + "..........x....." + "oooo....bz......" + "bbbbbbbbvvvvvvvv" +
		"BBw.xxBZe.w..bx." + "mmmmxxx.mmmmmmmm" + "bbbbbbbbjjxb...." + "p.pp..gg......mm"
	// twoByteOperands is for the opcodes after 0F.
	twoByteOperands = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "xxxxxxxxmmmmmmmm" + "......x.xxxxxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.xmxxmmmm" +
		"jjjjjjjjjjjjjjjj" + "mmmmmmmmmmmmmmmm" + "...mBmmm...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"
)

type prefixes uint8

const (
	operandSize   prefixes = 1 << iota // 66
	addressSize                        // 67
	repeat                             // F3
	repeatNot                          // F2
	lock                               // F0
	dataSegment                        // 3E, also notrack
	flatSegment                        // 26, 2E, 36
	threadSegment                      // 64, 65
)

const (
	rexB = 1 << iota
	rexX
	rexR
	rexW
	// rexPrefix is the prefix with none of those bits.
	rexPrefix = 0x40
)

// The opcode maps.
const (
	mapOneByte = iota
	map0F
	map0F38
	map0F3A
)

const (
	escapeVEX2 = 0xc5
	escapeVEX3 = 0xc4
	escapeEVEX = 0x62
	escapeXOP  = 0x8f
)

// encoding is an x86 instruction split into its fields.
type encoding struct {
	displacement, immediate int64

	prefixes       prefixes
	rex            uint8
	escape         uint8 // the first byte of a VEX, EVEX or XOP prefix, or 0
	vvvv           uint8
	opcodeMap      uint8
	opcode         uint8
	hasModRM       bool
	modRM, sib     uint8
	immediateBytes uint8
	size           uint8
}

func (e *encoding) has(p prefixes) bool { return e.prefixes&p != 0 }
func (e *encoding) mod() uint8          { return e.modRM >> 6 }
func (e *encoding) extension() uint8    { return e.modRM >> 3 & 7 }
func (e *encoding) reg() uint8          { return e.extension() | e.rex&rexR<<1 }
func (e *encoding) rm() uint8           { return e.modRM&7 | e.rex&rexB<<3 }
func (e *encoding) inMemory() bool      { return e.hasModRM && e.mod() != modRegister }
func (e *encoding) narrow() bool        { return e.has(operandSize) && e.rex&rexW == 0 }

// opcodeRegister returns the register in the low bits of an opcode such as push.
func (e *encoding) opcodeRegister() uint8 { return e.opcode&7 | e.rex&rexB<<3 }

// hasBareDisplacement reports an address that is only a displacement: absolute, or in 64-bit code relative to rip.
func (e *encoding) hasBareDisplacement() bool {
	return e.mod() == modNoDisplacement && e.modRM&7 == rmNoBase
}

// window is long enough that splitting never reads past it, whatever the bytes.
type window [2*MaxSize + 2]byte

// split fills e from the first instruction of code, and reports whether that is known and whole.
func (x *x86) split(e *encoding, code []byte) bool {
	if len(code) >= len(window{}) {
		return x.splitWindow(e, (*window)(code))
	}
	var padded window
	copy(padded[:], code)
	return x.splitWindow(e, &padded) && int(e.size) <= len(code)
}

func (x *x86) splitWindow(e *encoding, w *window) bool {
	*e = encoding{}
	table := oneByteOperands
	if x.long {
		table = longOperands
	}
	n := 0
	for ; table[w[n]] == 'p'; n++ {
		if n == MaxSize-1 {
			return false
		}
		e.addPrefix(w[n])
	}
	first := w[n]
	e.opcode = first
	operands := table[first]
	n++
	switch first {
	case opEscape:
		n, operands = e.splitEscaped(w, n)
	case escapeVEX2, escapeVEX3, escapeEVEX:
		// In 32-bit code these bytes are also instructions, which never have a register operand.
		if x.long || w[n]>>6 == modRegister {
			n, operands = e.splitVector(w, n, x.long)
		}
	case escapeXOP:
		// XOP's opcode maps start at 8. With a lower number, this byte is a pop.
		if w[n]&0x18 != 0 {
			n, operands = e.splitVector(w, n, x.long)
		}
	}
	switch operands {
	case 'x':
		return false
	case 'm', 'B', 'Z', 'g':
		n = e.splitModRM(w, n, !x.long && e.has(addressSize))
		if !e.validGroup() {
			return false
		}
	case 'j':
		// Processors disagree on the length of a 16-bit branch.
		if e.narrow() {
			return false
		}
	}
	if operands != '.' && operands != 'm' {
		e.immediateBytes = e.immediateSize(operands, x.long)
		if n > MaxSize {
			return false
		}
		e.immediate = signed(w[n:], int(e.immediateBytes))
		n += int(e.immediateBytes)
	}
	e.size = uint8(n)
	return n <= MaxSize
}

func (e *encoding) addPrefix(b byte) {
	e.rex = 0 // it counts only directly before the opcode
	switch b {
	case 0x66:
		e.prefixes |= operandSize
	case 0x67:
		e.prefixes |= addressSize
	case 0xf3:
		e.prefixes |= repeat
	case 0xf2:
		e.prefixes |= repeatNot
	case 0xf0:
		e.prefixes |= lock
	case 0x3e:
		e.prefixes |= dataSegment
	case 0x26, 0x2e, 0x36:
		e.prefixes |= flatSegment
	case 0x64, 0x65:
		e.prefixes |= threadSegment
	default:
		e.rex = b
	}
}

func (e *encoding) splitEscaped(w *window, n int) (next int, operands byte) {
	switch w[n] {
	case opEscape38:
		e.opcodeMap, e.opcode = map0F38, w[n+1]
		return n + 2, 'm'
	case opEscape3A:
		e.opcodeMap, e.opcode = map0F3A, w[n+1]
		return n + 2, 'B'
	}
	e.opcodeMap, e.opcode = map0F, w[n]
	return n + 1, twoByteOperands[e.opcode]
}

func (e *encoding) splitVector(w *window, n int, long bool) (next int, operands byte) {
	if e.rex != 0 || e.has(operandSize|repeat|repeatNot|lock) {
		return n, 'x'
	}
	e.escape = e.opcode
	last := w[n+1]
	e.rex = ^w[n]>>5 | last>>7<<3
	switch e.escape {
	case escapeVEX2:
		last = w[n]
		e.rex &= rexR
		e.opcodeMap = map0F
		n++
	case escapeEVEX:
		e.opcodeMap = w[n] & 0x0f
		n += 3
	default:
		e.opcodeMap = w[n] & 0x1f
		n += 2
	}
	e.vvvv = ^last >> 3 & 15
	e.prefixes |= [4]prefixes{0, operandSize, repeat, repeatNot}[last&3]
	if !long {
		e.rex, e.vvvv = 0, e.vvvv&7
	}
	e.opcode = w[n]
	return n + 1, e.vectorOperands()
}

func (e *encoding) vectorOperands() byte {
	if e.escape == escapeXOP {
		if e.opcodeMap > 10 || e.prefixes&(operandSize|repeat|repeatNot) != 0 {
			return 'x'
		}
		return "BmZ"[e.opcodeMap-8]
	}
	switch e.opcodeMap {
	case map0F:
		switch e.opcode {
		case opVzeroupper:
			return '.'
		case 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6: // shuffles, shifts and compares, which take a constant
			return 'B'
		}
		return 'm'
	case map0F38:
		return 'm'
	case map0F3A:
		return 'B'
	case 5, 6: // half-precision arithmetic
		if e.escape == escapeEVEX {
			return 'm'
		}
	}
	return 'x'
}

func (e *encoding) splitModRM(w *window, n int, address16 bool) (next int) {
	e.hasModRM, e.modRM = true, w[n]
	n++
	mod, base := e.mod(), e.modRM&7
	if mod == modRegister {
		return n
	}
	wide, absolute := 4, uint8(rmNoBase)
	if address16 {
		wide, absolute = 2, 6
	} else if base == rmHasSIB {
		e.sib = w[n]
		base = e.sib & 7
		n++
	}
	switch {
	case mod == modDisplacement8:
		e.displacement = int64(int8(w[n]))
		return n + 1
	case mod == modDisplacement32 || base == absolute:
		e.displacement = signed(w[n:], wide)
		return n + wide
	}
	return n
}

// validGroup rejects the unassigned members of opcode groups, which are a sign of data.
func (e *encoding) validGroup() bool {
	if e.opcodeMap != mapOneByte {
		return true
	}
	switch e.opcode {
	case opLea:
		return e.inMemory()
	case opPopRM:
		return e.extension() == 0
	case opMovImmToRM8, opMovImmToRM:
		return e.extension() == 0 || e.modRM == modRMTransaction
	case opIncDec8:
		return e.extension() <= group5Dec
	case opGroup5:
		return e.extension() <= group5Push
	}
	return true
}

func (e *encoding) immediateSize(operands byte, long bool) uint8 {
	full := uint8(4)
	if e.narrow() {
		full = 2
	}
	switch operands {
	case 'b', 'B':
		return 1
	case 'w':
		return 2
	case 'e':
		return 3
	case 'f':
		return full + 2
	case 'v':
		if e.rex&rexW != 0 {
			return 8
		}
	case 'o':
		size := uint8(4)
		if long {
			size = 8
		}
		if e.has(addressSize) {
			size /= 2
		}
		return size
	case 'g':
		if e.extension() > 1 {
			return 0
		}
		if e.opcode == opUnary8 {
			return 1
		}
	}
	return full
}

func signed(b []byte, size int) int64 {
	switch size {
	case 1:
		return int64(int8(b[0]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(b)))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b)))
	case 8:
		return int64(binary.LittleEndian.Uint64(b))
	}
	return 0
}
