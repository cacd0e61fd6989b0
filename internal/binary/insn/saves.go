package insn

func (x *x86) Saves(code []byte) (saved []Register, size int64) {
	const firstHighByte = 4
	var e encoding
	if !x.split(&e, code) || e.opcodeMap != mapOneByte || !e.inMemory() {
		return nil, 0
	}
	switch {
	case e.opcode == opMovToRM:
		return []Register{x.register(e.reg())}, int64(e.operandBits() / 8)
	case e.opcode == opMovToRM8 && (e.rex != 0 || e.reg() < firstHighByte):
		return []Register{x.register(e.reg())}, 1
	}
	return nil, 0
}

func (a a64) Saves(code []byte) (saved []Register, size int64) {
	w, d := wordAt(code), a.Inspect(code, 0)
	switch {
	case !d.Known || !d.Stores || w.bit(bitVector):
		return nil, 0
	case w.is(loadStorePair):
		return []Register{w.rd(), w.rt2()}, d.Memory.Size / 2
	}
	return []Register{w.rd()}, d.Memory.Size
}
