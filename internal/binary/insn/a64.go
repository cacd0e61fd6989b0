package insn

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
)

// a64 decodes arm64 code.
type a64 struct{}

// word is one arm64 instruction.
type word uint32

const (
	a64CallNumber Register = 8
	a64Frame      Register = 29
	a64Link       Register = 30
	// a64Stack is the zero register in most operands.
	a64Stack Register = 31
)

func wordAt(code []byte) word { return word(binary.LittleEndian.Uint32(code)) }

func (w word) bit(n uint) bool  { return w>>n&1 != 0 }
func (w word) rd() Register     { return Register(w & 31) }
func (w word) rn() Register     { return Register(w >> 5 & 31) }
func (w word) rt2() Register    { return Register(w >> 10 & 31) }
func (w word) rm() Register     { return Register(w >> 16 & 31) }
func (w word) imm12() word      { return w >> 10 & 0xfff }
func (w word) imm16() word      { return w >> 5 & 0xffff }
func (w word) hintNumber() word { return w >> 5 & 0x7f }

// signed extracts a field of width bits.
func (w word) signed(low, width uint) int64 { return int64(int32(w<<(32-low-width)) >> (32 - width)) }

func (w word) isHint() bool      { return w.is(instHint) }
func (w word) isLiteral() bool   { return w.is(loadLiteral) }
func (w word) isExclusive() bool { return w.is(loadStoreExclusive) }
func (w word) isAddress() bool   { return w.is(relativeAddress) }

// isPlainBranch matches br, blr and ret without pointer authentication.
func (w word) isPlainBranch() bool { return w.is(plainJumpCallOrReturn) && w>>21&3 != 3 }

// flow also gives the distance to a direct target.
func (w word) flow() (flow Flow, distance int64, known bool) {
	switch {
	case w>>16 == 0, w == wordGoUndefined: // udf
		return Trap, 0, true
	case !w.is(classBranchOrSystem):
		return Next, 0, true
	case w.is(instB):
		return Jump, 4 * w.signed(0, 26), true
	case w.is(instBL):
		return Call, 4 * w.signed(0, 26), true
	case w.is(instBCond), w.is(compareAndBranch):
		return Branch, 4 * w.signed(5, 19), true
	case w.is(testAndBranch):
		return Branch, 4 * w.signed(5, 14), true
	case w.is(instSVC):
		return SystemCall, 0, true
	case w.is(raiseException):
		return Trap, 0, true
	case w.is(systemInstruction):
		return Next, 0, true
	case w.is(jumpCallOrReturn) && w>>21&3 != 3:
		return [3]Flow{IndirectJump, IndirectCall, Return}[w>>21&3], 0, true
	}
	return Next, 0, false
}

func (a64) Sweep(dst []Inst, code []byte, at uint64) []Inst {
	var pool map[uint64]bool
	for ; len(code) >= 4; code, at = code[4:], at+4 {
		inst, w := Inst{Address: at, Size: 4, Flow: Data}, wordAt(code)
		if !pool[at] {
			flow, distance, known := w.flow()
			if !known {
				break
			}
			inst.Flow = flow
			if flow.Direct() {
				inst.Target = at + uint64(distance)
			}
			if w.isLiteral() {
				pool = w.addLiteral(pool, at)
			}
		}
		dst = append(dst, inst)
	}
	return dst
}

// addLiteral notes the words that a literal load reads.
func (w word) addLiteral(pool map[uint64]bool, at uint64) map[uint64]bool {
	if pool == nil {
		pool = map[uint64]bool{}
	}
	words := [4]uint64{1, 2, 1, 0}[w>>30]
	if w.bit(bitVector) {
		words = 1 << (w >> 30)
	}
	for i := range words {
		pool[at+uint64(4*w.signed(5, 19))+4*i] = true
	}
	return pool
}

func (a64) Inspect(code []byte, _ uint64) Detail {
	d, w := newDetail(), wordAt(code)
	flow, _, known := w.flow()
	if !known {
		d.Refusal = "it is not a known instruction"
		return d
	}
	d.Refusal = w.refusal(flow)
	d.Emulated = d.Refusal == "" && (flow != Next || w.isAddress())
	switch flow {
	case Next:
		w.effect(&d)
	case IndirectJump, IndirectCall:
		d.Via = w.rn()
	case SystemCall:
		d.Via = a64CallNumber
	}
	return d
}

// refusal follows arch/arm64/kernel/probes/decode-insn.c, taking the worst behaviour of any kernel since 5.10.
func (w word) refusal(flow Flow) string {
	switch {
	case flow == SystemCall:
		return refusedSystem
	case flow == Trap:
		return refusedTrap
	case w.is(branchToRegister) && !w.isPlainBranch():
		return "the kernel cannot run a branch with pointer authentication"
	case w.is(instBCCond):
		return "older kernels run this branch from the wrong address"
	case w.isLiteral():
		return "a load relative to the instruction is refused by some kernels, and crashes or misleads others"
	case w.isExclusive():
		return "the kernel refuses an exclusive load or store"
	case w.is(memoryCopyOrSet):
		return "a memory copy or set sequence cannot be single-stepped"
	case w.is(instMSRImmediate), w.is(instMSR), w.is(instMRSOfDAIF):
		return "the kernel refuses this use of a system register"
	case w.isHint() && !w.isSteppableHint():
		return "the kernel refuses this hint"
	}
	return ""
}

func (w word) isSteppableHint() bool {
	switch w.hintNumber() {
	case 0, 7, 8, 10, 24, 25, 26, 27, 32, 34, 36, 38: // nop, xpaclri, the signing of pointers, bti
		return true
	}
	return false
}

func (a64) Condition(code []byte) (Condition, bool) {
	w := wordAt(code)
	switch {
	case w.is(testAndBranch):
		bit := uint8(w>>31<<5 | w>>19&31)
		return Condition{Register: w.rd(), Bits: []uint8{bit}, Truth: 1 << (w >> 24 & 1)}, w.rd() != a64Stack
	case w.is(compareAndBranch):
		condition := Condition{Register: w.rd(), NonZero: math.MaxUint32, Truth: 1 << (w >> 24 & 1)}
		if w.bit(bitWide) {
			condition.NonZero = math.MaxUint64
		}
		return condition, w.rd() != a64Stack
	case !w.is(instBCond):
		return Condition{}, false
	}
	const overflow, carry, zero, negative = 0, 1, 2, 3
	truth := truthTable(4, func(flag func(int) bool) bool {
		atLeast := flag(negative) == flag(overflow)
		tests := [8]bool{
			flag(zero), flag(carry), flag(negative), flag(overflow),
			flag(carry) && !flag(zero), atLeast, atLeast && !flag(zero), true,
		}
		return tests[w>>1&7] != (w.bit(0) && w&15 != 15)
	})
	bitsInPSTATE := []uint8{overflow: 28, carry: 29, zero: 30, negative: 31}
	return Condition{Register: NoRegister, Bits: bitsInPSTATE, Truth: truth}, true
}

// References follows each page that adrp gives a register along the branches to where an offset is added to it.
func (a64) References(dst []Reference, code []byte, insts []Inst) []Reference {
	// A small library has code in page 0, so that address cannot stand for "none".
	type registerPage struct {
		address uint64
		known   bool
	}
	type pages [32]registerPage
	var current pages
	atTarget := map[uint64]pages{}
	for i, inst := range insts {
		if saved, ok := atTarget[inst.Address]; ok && !insts[i-1].Flow.Continues() {
			current = saved
		}
		w := wordAt(code[4*i:])
		page := current[w.rn()]
		switch {
		case inst.Flow == Jump || inst.Flow == Branch:
			if inst.Target > inst.Address {
				atTarget[inst.Target] = current
			}
			continue
		case inst.Flow != Next:
			continue
		case w.isAddress():
			distance := uint64(w.signed(5, 19)<<2 | int64(w>>29&3))
			if w.bit(bitPage) {
				current[w.rd()] = registerPage{inst.Address&^0xfff + distance<<12, true}
				continue
			}
			dst = append(dst, Reference{At: inst.Address, Address: inst.Address + distance})
		case w.is(add64Immediate) && page.known:
			dst = append(dst, Reference{At: inst.Address, Address: page.address + uint64(w.imm12())})
		case w.is(load64Offset) && page.known:
			dst = append(dst, Reference{At: inst.Address, Address: page.address + 8*uint64(w.imm12()), Loaded: true})
		}
		d := newDetail()
		w.effect(&d)
		if d.Writes.Has(w.rd()) {
			current[w.rd()] = registerPage{}
		}
	}
	return dst
}

func (a a64) Text(code []byte, _ uint64) string {
	if len(code) < 4 {
		return fmt.Sprintf("bytes % x", code)
	}
	w := wordAt(code)
	switch w {
	case wordPACIASP:
		return "paciasp"
	case wordAUTIASP:
		return "autiasp"
	case wordBTIC:
		return "bti c"
	case wordRETAA:
		return "retaa"
	}
	return cmp.Or(a.name(code), fmt.Sprintf(".inst %#08x", uint32(w)))
}

func (a64) FarJumps(code []byte, at uint64, found func(from, to uint64)) {
	for ; len(code) >= 4; code, at = code[4:], at+4 {
		if flow, distance, _ := wordAt(code).flow(); flow.Direct() {
			found(at, at+uint64(distance))
		}
	}
}

// NearJumps has nothing to add, as FarJumps reports every kind.
func (a64) NearJumps([]byte, uint64, func(from, to uint64)) {}

func (a64) StackSwitches(code []byte, at uint64, found func(at uint64)) {
	for ; len(code) >= 4; code, at = code[4:], at+4 {
		if w := wordAt(code); w.is(addSubIntoSP) && w.rn() != a64Stack && w.rn() != a64Frame {
			found(at)
		}
	}
}
