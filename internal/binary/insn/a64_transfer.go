package insn

func (a a64) Transfer(code []byte, at uint64) Transfer {
	w, d := wordAt(code), a.Inspect(code, at)
	t := Transfer{To: d.Writes.only(), Writes: d.Writes, Bits: 32}
	if w.bit(31) {
		t.Bits = 64
	}
	switch {
	case w.isHint(), w.is(0xfff00000, 0xd5300000): // mrs
	case w.is(0x7c000000, 0x14000000): // b, bl
	case w.is(0xff000000, 0x54000000): // b.cond
		t.UsesFlags = true
	case w.is(0x7c000000, 0x34000000): // cbz, tbz
		t.Reads.Add(w.rd())
		t.Uses = t.Reads
	case w.is(0xfe000000, 0xd6000000): // br, blr, ret
		t.Reads.Add(d.Via)
	case w.is(0x1c000000, 0x10000000):
		w.immediateTransfer(&t)
		t.Uses = t.Reads & (1 << w.rn())
	case !d.Known:
		return unknownTransfer
	case w.is(0x0e000000, 0x0a000000):
		w.registerTransfer(&t)
		if hasTwoSources := !w.bit(28); hasTwoSources {
			t.Uses = t.Reads
		}
	case w.is(0x0e000000, 0x0e000000):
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
	case w.is(0x1f000000, 0x10000000): // adr, adrp
		t.Bits = 64
	case w.is(0x1f800000, 0x12800000):
		if operation == moveZeroed {
			t.setConstant(int64(w>>5&0xffff) << (16 * (w >> 21 & 3)))
		}
		if operation == moveKept {
			t.Reads.Add(w.rd())
		}
	case w.is(0x1f000000, 0x13000000): // bit-fields, shifts and extensions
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
	case w.is(0x1f800000, 0x12000000): // logical
		t.Reads.Add(w.rn())
		t.SetsFlags = operation == andSettingFlags
	default:
		t.Reads.Add(w.rn())
		t.SetsFlags = w.bit(29)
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
	case w.is(0x7fe0ffe0, 0x2a0003e0): // mov
		copies()
	case w.is(0x7fe00c00, 0x1a800000), w.is(0x7fff0fe0, 0x1a9f07e0): // csel, cset
		t.UsesFlags = true
		copies()
	case w.is(0x1f000000, 0x1b000000): // multiply and add
		t.Reads.Add(w.rt2())
	case w.is(0x7fe0f000, 0x1ac02000):
		t.Operation = Shifted
	case w.is(0x1f000000, 0x1a000000): // carries, conditions and division
		t.UsesFlags = true
	case w.is(0x1f000000, 0x0a000000): // logical
		t.SetsFlags = w>>29&3 == 3
	default:
		t.SetsFlags = w.bit(29)
	}
}

func (w word) memoryTransfer(t *Transfer, d *Detail) {
	t.Reads.Add(d.Memory.Base)
	t.Reads.Add(d.Memory.Index)
	if d.Stores && !w.bit(26) {
		t.Reads.Add(w.rd())
		if isPair := w.is(0x3a000000, 0x28000000); isPair {
			t.Reads.Add(w.rt2())
		}
	}
	if !d.Loads || !w.is(0x3e000000, 0x38000000) {
		t.To = NoRegister
		return
	}
	const signedTo64 = 2
	t.Bits = 32
	if d.Memory.Size == 8 || w>>22&3 == signedTo64 {
		t.Bits = 64
	}
}
