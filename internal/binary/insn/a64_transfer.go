package insn

func (a a64) Transfer(code []byte, at uint64) Transfer {
	w, d := wordAt(code), a.Inspect(code, at)
	t := Transfer{To: d.Writes.only(), Writes: d.Writes, Bits: 32}
	if w.bit(bitWide) {
		t.Bits = 64
	}
	switch {
	case w.isHint(), w.is(instMRS):
	case w.is(instBOrBL):
	case w.is(instBCond):
		t.UsesFlags = true
	case w.is(compareOrTestAndBranch):
		t.Reads.Add(w.rd())
		t.Uses = t.Reads
	case w.is(branchToRegister):
		t.Reads.Add(d.Via)
	case w.is(classImmediate):
		w.immediateTransfer(&t)
		t.Uses = t.Reads & (1 << w.rn())
	case !d.Known:
		return unknownTransfer
	case w.is(classRegister):
		w.registerTransfer(&t)
		if hasTwoSources := !w.bit(28); hasTwoSources {
			t.Uses = t.Reads
		}
	case w.is(classVector):
		t.Reads.Add(w.rn())
		t.UsesFlags = true
	default:
		w.memoryTransfer(&t, &d)
		t.Uses = t.Reads
	}
	return t
}

func (w word) immediateTransfer(t *Transfer) {
	const moveZeroed, moveKept, insert, andSettingFlags = 2, 3, 1, 3
	operation := w >> 29 & 3
	switch {
	case w.is(relativeAddress):
		t.Bits = 64
	case w.is(moveWide):
		if operation == moveZeroed {
			t.setConstant(int64(w.imm16()) << (16 * (w >> 21 & 3)))
		}
		if operation == moveKept {
			t.Reads.Add(w.rd())
		}
	case w.is(bitfieldOrExtract):
		t.Reads.Add(w.rn())
		if w.bit(23) {
			t.Reads.Add(w.rm())
		}
		if operation == insert {
			t.Reads.Add(w.rd())
		}
		if extendsSign := operation == 0 && !w.bit(23) && w>>16&0x3f == 0; !extendsSign {
			t.Operation = Shifted
		}
	case w.is(logicalImmediate):
		t.Reads.Add(w.rn())
		t.SetsFlags = operation == andSettingFlags
	default:
		t.Reads.Add(w.rn())
		t.SetsFlags = w.bit(bitSetsFlags)
	}
}

func (w word) registerTransfer(t *Transfer) {
	const zeroRegister = a64Stack
	t.Reads.Add(w.rn())
	t.Reads.Add(w.rm())
	copies := func() {
		t.Operation, t.From = Copied, t.Reads&^(1<<zeroRegister)
		if t.From == 0 {
			t.setConstant(1)
		}
	}
	switch {
	case w.is(instMOV):
		copies()
	case w.is(instCSEL), w.is(instCSET):
		t.UsesFlags = true
		copies()
	case w.is(multiplyAdd):
		t.Reads.Add(w.rt2())
	case w.is(shiftByRegister):
		t.Operation = Shifted
	case w.is(carryConditionOrDivide):
		t.UsesFlags = true
	case w.is(logicalRegister):
		t.SetsFlags = w>>29&3 == 3
	default:
		t.SetsFlags = w.bit(bitSetsFlags)
	}
}

func (w word) memoryTransfer(t *Transfer, d *Detail) {
	t.Reads.Add(d.Memory.Base)
	t.Reads.Add(d.Memory.Index)
	if d.Stores && !w.bit(bitVector) {
		t.Reads.Add(w.rd())
		if w.is(loadStorePair) {
			t.Reads.Add(w.rt2())
		}
	}
	if !d.Loads || !w.is(loadStoreGeneral) {
		t.To = NoRegister
		return
	}
	const signedTo64 = 2
	t.Bits = 32
	if d.Memory.Size == 8 || w>>22&3 == signedTo64 {
		t.Bits = 64
	}
}
