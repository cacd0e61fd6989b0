package insn

// effect fills in what w does, if it belongs to a class whose whole effect is known.
func (w word) effect(d *Detail) {
	d.UsesLink = w.rd() == a64Link || w.rn() == a64Link || w.rt2() == a64Link || w.rm() == a64Link
	switch {
	case w.isHint():
		w.hintEffect(d)
	case w.is(0xfff00000, 0xd5300000): // mrs
		d.Known = true
		d.writeUnlessZero(w.rd())
	case w.is(0x1c000000, 0x10000000):
		w.immediateEffect(d)
	case w.is(0x0e000000, 0x0a000000):
		w.registerEffect(d)
	case w.is(0x0e000000, 0x0e000000):
		w.vectorEffect(d)
	case w.is(0x0a000000, 0x08000000):
		w.memoryEffect(d)
	}
}

func (d *Detail) writeUnlessZero(r Register) {
	if r != a64Stack {
		d.Writes.Add(r)
	}
}

func (w word) hintEffect(d *Detail) {
	d.UsesLink = false
	switch number := w >> 5 & 0x7f; {
	case number == 0, number&^6 == 32: // nop, bti
		d.Known, d.Idle = true, true
	case number == 7, number&^7 == 24: // stripping, signing or authenticating the link register
		d.Known, d.UsesLink, d.CopiesLink = true, true, number == 7
		d.Writes.Add(a64Link)
	}
}

func (w word) immediateEffect(d *Detail) {
	addsOrSubtracts := w.is(0x1f800000, 0x11000000)
	setsSP := w.rd() == a64Stack && (w.is(0x3f000000, 0x11000000) || w.is(0x1f800000, 0x12000000) && w>>29&3 != 3)
	switch {
	case !setsSP:
		d.Known = true
		if w.is(0x7fe00000, 0x52800000) { // movz, without a shift
			d.SetsConstant, d.Constant = true, int64(w>>5&0xffff)
		}
		d.writeUnlessZero(w.rd())
	case addsOrSubtracts && w.bit(31) && w.rn() == a64Stack:
		d.Known, d.Grows = true, int64(w>>10&0xfff)<<(12*(w>>22&1))
		if !w.bit(30) {
			d.Grows = -d.Grows
		}
	default:
		d.ReplacesSP = addsOrSubtracts && w.rn() != a64Frame
	}
}

func (w word) registerEffect(d *Detail) {
	extended := w.is(0x1f200000, 0x0b200000)
	tagged := w.is(0xffe0fc00, 0x9ac01000) // irg
	if w.rd() == a64Stack && (extended && !w.bit(29) || tagged) {
		return
	}
	d.Known = true
	d.Adds = w.is(0x7f000000, 0x0b000000)
	d.CopiesLink = w.is(0xffffffe0, 0xaa1e03e0)
	if !w.is(0x1fe00000, 0x1a400000) { // a conditional compare has flags in place of a register
		d.writeUnlessZero(w.rd())
	}
}

func (w word) vectorEffect(d *Detail) {
	d.Known = true
	converts := w.is(0x5f20fc00, 0x1e200000) || w.is(0x5f200000, 0x1e000000)
	fromGeneral := w>>17&3 == 1 || w>>16&7 == 7
	extracts := w.is(0xbfe0ec00, 0x0e002c00) // smov, umov
	if converts && !fromGeneral || extracts {
		d.writeUnlessZero(w.rd())
	}
}

func (w word) memoryEffect(d *Detail) {
	d.Memory.Base = w.rn()
	switch {
	case w.isExclusive():
		if pairSwap := !w.bit(31) && w.bit(21); !pairSwap {
			d.OpensExclusive, d.ClosesExclusive = w.bit(22), !w.bit(22)
		}
	case w.isLiteral():
		d.Known, d.Loads, d.Memory.Base, d.Memory.Opaque = true, true, NoRegister, true
		if !w.bit(26) {
			d.writeUnlessZero(w.rd())
		}
	case w.is(0x3fa00000, 0x08800000): // ldar, stlr
		w.transfer(d, w.bit(22), 8)
	case w.is(0xbfff0000, 0x0c400000): // ld1 to ld4
		d.Known, d.Loads = true, true
	case w.is(0x3a000000, 0x28000000):
		w.pairEffect(d)
	case w.is(0x3a000000, 0x38000000):
		w.singleEffect(d)
	}
}

func (w word) transfer(d *Detail, loads bool, size int64) {
	d.Known, d.Loads, d.Stores, d.Memory.Size = true, loads, !loads, size
	if loads && !w.bit(26) {
		d.writeUnlessZero(w.rd())
	}
}

// index applies an offset in the way that both pairs and single registers encode: 1 after the access, 3 before.
func (w word) index(d *Detail, mode word, offset int64) {
	if mode != 1 {
		d.Memory.Offset = offset
	}
	switch {
	case mode&1 == 0:
	case w.rn() == a64Stack:
		d.Grows = -offset
	default:
		d.Writes.Add(w.rn())
	}
}

func (w word) pairEffect(d *Detail) {
	vector, loads := w.bit(26), w.bit(22)
	if w>>30 == 3 || w>>30 == 1 && !vector && !loads { // unassigned, or with tags
		return
	}
	size := int64(4) << (w >> 31)
	if vector {
		size = 4 << (w >> 30)
	}
	w.transfer(d, loads, 2*size)
	if loads && !vector {
		d.writeUnlessZero(w.rt2())
	}
	w.index(d, w>>23&3, size*w.signed(15, 7))
}

func (w word) singleEffect(d *Detail) {
	size, loads := int64(1)<<(w>>30), w>>22&3 != 0
	if w.bit(26) {
		if loads = w.bit(22); w.bit(23) {
			size = 16
		}
	}
	switch {
	case w.bit(24):
		d.Memory.Offset = size * int64(w>>10&0xfff)
	case !w.bit(21):
		w.index(d, w>>10&3, w.signed(12, 9))
	case w>>10&3 == 2:
		d.Memory.Index = w.rm()
	default: // atomic, or authenticated
		return
	}
	w.transfer(d, loads, size)
}
