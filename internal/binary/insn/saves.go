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

func (x *x86) SavesFloat(code []byte) (size int64, keepsFloats bool) {
	const opStoreScalar = 0x11 // movss and movsd, by their prefixes
	var e encoding
	if !x.split(&e, code) {
		return 0, false
	}
	isStore := e.opcodeMap == map0F && e.opcode == opStoreScalar && e.inMemory() && e.escape == 0
	switch {
	case isStore && e.has(repeat):
		return 4, true
	case isStore && e.has(repeatNot):
		return 8, true
	}
	return 0, isStore || e.opcodeMap == mapOneByte && e.escape == 0
}

func (a a64) SavesFloat(code []byte) (size int64, keepsFloats bool) {
	w, d := wordAt(code), a.Inspect(code, 0)
	if d.Known && d.Stores && w.bit(bitVector) && !w.is(loadStorePair) && d.Memory.Size <= 8 {
		return d.Memory.Size, true
	}
	return 0, d.Known && !w.bit(bitVector)
}
