package insn

// effect fills in what w does, if it belongs to a class whose whole effect is known.
func (w word) effect(d *Detail) {
	d.UsesLink = w.rd() == a64Link || w.rn() == a64Link || w.rt2() == a64Link || w.rm() == a64Link
	switch {
	case w.isHint():
		w.hintEffect(d)
	case w.is(instMRS):
		d.Known = true
		d.writeUnlessZero(w.rd())
	case w.is(classImmediate):
		w.immediateEffect(d)
	case w.is(classRegister):
		w.registerEffect(d)
	case w.is(classVector):
		w.vectorEffect(d)
	case w.is(classLoadStore):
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
	switch number := w.hintNumber(); {
	case number == 0, number&^6 == 32: // nop, bti
		d.Known, d.Idle = true, true
	case number == 7, number&^7 == 24: // stripping, signing or authenticating the link register
		d.Known, d.UsesLink, d.CopiesLink = true, true, number == 7
		d.Writes.Add(a64Link)
	}
}

func (w word) immediateEffect(d *Detail) {
	addsOrSubtracts := w.is(addSubImmediate)
	setsSP := w.rd() == a64Stack && (w.is(addSubKeepingFlags) || w.is(logicalImmediate) && w>>29&3 != 3)
	switch {
	case !setsSP:
		d.Known = true
		if w.is(instMOVZUnshifted) {
			d.SetsConstant, d.Constant = true, int64(w.imm16())
		}
		d.writeUnlessZero(w.rd())
	case addsOrSubtracts && w.bit(bitWide) && w.rn() == a64Stack:
		d.Known, d.Grows = true, int64(w.imm12())<<(12*(w>>22&1))
		if !w.bit(bitSubtracts) {
			d.Grows = -d.Grows
		}
	default:
		d.ReplacesSP = addsOrSubtracts && w.rn() != a64Frame
	}
}

func (w word) registerEffect(d *Detail) {
	extended := w.is(addSubExtended)
	tagged := w.is(instIRG)
	if w.rd() == a64Stack && (extended && !w.bit(bitSetsFlags) || tagged) {
		return
	}
	d.Known = true
	d.Adds = w.is(instADD)
	d.CopiesLink = w.is(instMOVFromLink)
	if !w.is(conditionalCompare) { // a conditional compare has flags in place of a register
		d.writeUnlessZero(w.rd())
	}
}

func (w word) vectorEffect(d *Detail) {
	d.Known = true
	converts := w.is(convertInteger) || w.is(convertFixedPoint)
	fromGeneral := w>>17&3 == 1 || w>>16&7 == 7
	extracts := w.is(extractElement)
	if converts && !fromGeneral || extracts {
		d.writeUnlessZero(w.rd())
	}
}

func (w word) memoryEffect(d *Detail) {
	d.Memory.Base = w.rn()
	switch {
	case w.isExclusive():
		if pairSwap := !w.bit(31) && w.bit(21); !pairSwap {
			d.OpensExclusive, d.ClosesExclusive = w.bit(bitLoad), !w.bit(bitLoad)
		}
	case w.isLiteral():
		d.Known, d.Loads, d.Memory.Base, d.Memory.Opaque = true, true, NoRegister, true
		if !w.bit(bitVector) {
			d.writeUnlessZero(w.rd())
		}
	case w.is(loadStoreOrdered):
		w.transfer(d, w.bit(bitLoad), 8)
	case w.is(loadStructures):
		d.Known, d.Loads = true, true
	case w.is(loadStorePair):
		w.pairEffect(d)
	case w.is(loadStoreSingle):
		w.singleEffect(d)
	}
}

func (w word) transfer(d *Detail, loads bool, size int64) {
	d.Known, d.Loads, d.Stores, d.Memory.Size = true, loads, !loads, size
	if loads && !w.bit(bitVector) {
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
	vector, loads := w.bit(bitVector), w.bit(bitLoad)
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
	if w.bit(bitVector) {
		loads = w.bit(bitLoad)
		if isQuadword := w.bit(23); isQuadword {
			size = 16
		}
	}
	switch {
	case w.bit(24):
		d.Memory.Offset = size * int64(w.imm12())
	case !w.bit(21):
		w.index(d, w>>10&3, w.signed(12, 9))
	case w>>10&3 == 2:
		d.Memory.Index = w.rm()
	default: // atomic, or authenticated
		return
	}
	w.transfer(d, loads, size)
}
