package unwind

// maxGuessedFrame bounds the frame of a function of which nothing is known. Further off, the register is more
// likely to hold some other pointer.
const maxGuessedFrame = 64 << 10

// followFramePointer takes it that the frame pointer points to a record of the caller's frame pointer and the return
// address. If the function keeps no such record, the register holds anything, or still points to the record of some
// caller, and following it would silently skip frames. Each check here is against one of those.
func (t *thread) followFramePointer(at *place) Status {
	m := t.machine
	t.guessed = true
	record := t.values[m.fp]
	if !t.known.has(m.fp) || record%m.wordSize != 0 || record-t.floor > maxGuessedFrame {
		return NoTable
	}
	address, status := t.load(record+m.wordSize, m.wordSize)
	if status != Whole {
		return status
	}
	callerRecord, status := t.load(record, m.wordSize)
	if status != Whole {
		return status
	}
	// A function without a record has its return address in the link register, or lower on the stack.
	if m.hasLinkRegister() && t.known.has(m.link) && t.values[m.link] != address {
		return NoTable
	}
	vouched := at.KeepsFramePointer && at.AfterCall
	if !vouched && !t.holdsNoReturnAddress(t.floor, record+m.wordSize) {
		return NoTable
	}

	t.known = 0
	t.set(m.fp, callerRecord)
	t.floor = record + 2*m.wordSize
	var entrySP uint64
	if !m.hasLinkRegister() { // arm64's record may be anywhere in the frame
		t.set(m.sp, t.floor)
		entrySP = t.floor - m.pushed
	}
	generated := at.Kind == Anonymous
	if status := t.returnTo(at, address, entrySP, m.hasLinkRegister()); status != Whole {
		return status
	}
	if generated && !vouched && at.rule.origin == directCall {
		return NoTable // a file cannot name code that is made at run time, so the record is likely another's
	}
	return Whole
}

// holdsNoReturnAddress reports whether no word of a part of the stack could be a return address. One that an earlier
// call left behind cannot be told from a live one.
func (t *thread) holdsNoReturnAddress(from, to uint64) bool {
	m := t.machine
	for address := from; address < to; address += m.wordSize {
		word, status := t.load(address, m.wordSize)
		if status != Whole {
			return status == CopyTooSmall // which loading the return address will then report
		}
		var candidate place
		t.arriveSigned(&candidate, word, m.hasLinkRegister())
		if candidate.rule.origin&anyReturn != 0 {
			return false
		}
	}
	return true
}
