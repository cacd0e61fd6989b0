package insn

import "slices"

// Compilers use these instructions in place of a branch: conditional moves and compares, flags as numbers,
// and the least, the greatest or a blend of floats.

func (x *x86) Selects(code []byte) bool {
	var e encoding
	if !x.split(&e, code) || e.escape == escapeXOP {
		return false
	}
	op, legacy := e.opcode, e.escape == 0
	switch e.opcodeMap {
	case mapOneByte:
		withCarry := within(op, 0x10, 0x15) || within(op, 0x18, 0x1d) || within(op, 0x80, 0x83) && within(e.extension(), 2, 3)
		fcmov := within(op, 0xda, 0xdb) && !e.inMemory() && e.extension() <= 3
		return withCarry || fcmov
	case map0F:
		cmovOrSet := legacy && (within(op, 0x40, 0x4f) || within(op, 0x90, 0x9f))
		return cmovOrSet || op == 0x5d || op == 0x5f // min and max
	case map0F38: // blends by a mask
		return legacy && (op == 0x10 || within(op, 0x14, 0x15)) || e.escape == escapeEVEX && within(op, 0x64, 0x66)
	case map0F3A: // the other blends
		return op == 0x02 || within(op, 0x0c, 0x0e) || within(op, 0x4a, 0x4c)
	}
	return false
}

var a64Selects = []pattern{
	conditionalCompare,
	0x1fe00000_1a800000, // csel, csinc, csinv and csneg
	0x1fe0fc00_1a000000, // adc and sbc
	0x5f200400_1e200400, // fccmp and fcsel
	0x5f20cc00_1e204800, // fmax, fmin and their kin
	0x9f20fc00_0e20c400, // fmaxnm and fminnm of vectors
	0x9f20fc00_0e20f400, // fmax and fmin of vectors
}

func (a64) Selects(code []byte) bool { return slices.ContainsFunc(a64Selects, wordAt(code).is) }
