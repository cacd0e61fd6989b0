// Package insn decodes machine instructions as far as placing a probe needs:
// their lengths, where control goes, what they change, and how the kernel treats a probe on them.
package insn

// Flow says where control goes after an instruction.
type Flow uint8

// The kinds of Flow. Jump, Branch (a conditional jump) and Call have a Target.
const (
	Next Flow = iota
	Jump
	Branch
	Call
	IndirectJump
	IndirectCall
	Return
	SystemCall
	Trap
	// Data is a constant that lies among the instructions.
	Data
)

// Direct reports whether the instruction names its target.
func (f Flow) Direct() bool { return f == Jump || f == Branch || f == Call }

// Continues reports whether the following instruction may run next, perhaps after a call returns.
func (f Flow) Continues() bool {
	return f == Next || f == Branch || f == Call || f == IndirectCall || f == SystemCall
}

// Inst is the little that is kept of every instruction.
type Inst struct {
	Address, Target uint64
	Size            uint8
	Flow            Flow
}

// End is the address after the instruction.
func (i Inst) End() uint64 { return i.Address + uint64(i.Size) }

// Register is a general register's DWARF number, or NoRegister.
type Register int8

// NoRegister stands where an operand has no register.
const NoRegister Register = -1

// Registers is a set of general registers.
type Registers uint64

// Has reports whether r is in the set.
func (s Registers) Has(r Register) bool { return r >= 0 && s&(1<<r) != 0 }

// Add puts r in the set.
func (s *Registers) Add(r Register) {
	if r >= 0 {
		*s |= 1 << r
	}
}

// Memory is a memory operand. One relative to the instruction has no Base, and its address in Offset.
type Memory struct {
	Base, Index Register
	Offset      int64
	// Size is an upper bound on the bytes touched.
	Size int64
	// Opaque means that the fields do not give the address: a segment or a scaled offset takes part.
	Opaque bool
}

// Condition says when a Branch is taken: gather Bits of a register, lowest first, into an index into Truth.
type Condition struct {
	// Register is NoRegister for the flags.
	Register Register
	Bits     []uint8
	// NonZero, if not 0, stands in for Bits: the index is 1 if the register has any of these bits set.
	NonZero uint64
	Truth   uint64
}

// Detail is all that is known of one instruction.
type Detail struct {
	// Refusal says why no probe may go here, and is "" if every kernel runs the instruction properly.
	Refusal string
	// Emulated instructions cost one trap on every kernel; the others are single-stepped, for two.
	Emulated bool

	// Known says that Writes, Grows and Stores are the instruction's whole effect on general registers and memory.
	Known  bool
	Writes Registers
	// Grows is how far SP falls.
	Grows         int64
	Loads, Stores bool
	// Memory is relative to the registers before the instruction.
	Memory Memory
	// Idle instructions do nothing at all.
	Idle bool
	// Adds marks a sum of registers, such as ends the lookup in a jump table.
	Adds bool

	// SetsConstant marks a move of the number Constant into a whole register.
	SetsConstant bool
	Constant     int64

	// Via is the register that an indirect jump or call goes through, or NoRegister if it goes through Memory.
	// For a 64-bit system call, it is the register that holds the call's number.
	Via Register
	// Untracked marks an indirect jump with the prefix that compilers put on a switch.
	Untracked bool
	// Pops counts the bytes of arguments that a Return removes.
	Pops int64

	// ReplacesSP means that SP gets a value derived from neither SP nor the frame pointer.
	ReplacesSP bool
	// UsesLink means that the link register may be an operand, and CopiesLink that its value is taken as data.
	UsesLink, CopiesLink bool
	// An exclusive load opens a sequence that an exclusive store closes.
	OpensExclusive, ClosesExclusive bool
}

// Reference is an address that an instruction computes or reads.
type Reference struct {
	At, Address uint64
	// Loaded means that the instruction reads the memory at Address.
	Loaded bool
}

// Addressing is what a decoder must know of the file to tell addresses from numbers.
type Addressing struct {
	// Fixed means that the file is loaded at its own addresses, so that an immediate may be one.
	Fixed bool
	// GOT is the base that position-independent 32-bit x86 code adds its offsets to.
	GOT uint64
}

// Decoder reads one machine's instructions. In each method, code is the bytes from address at onwards.
type Decoder interface {
	// Sweep appends consecutive instructions, and stops before one that it does not know or that is cut short.
	Sweep(dst []Inst, code []byte, at uint64) []Inst
	// Inspect examines the first instruction, which Sweep must know.
	Inspect(code []byte, at uint64) Detail
	// Transfer says how values flow through the first instruction, which Sweep must know.
	Transfer(code []byte, at uint64) Transfer
	// Saves returns the general registers that the first instruction does nothing but copy to its memory operand,
	// in the order of their addresses, and how many bytes of each.
	Saves(code []byte) (saved []Register, size int64)
	// SavesFloat returns the size of the one float that the first instruction copies from a register to its memory
	// operand, or 0. keepsFloats says that it certainly changes no floating-point register.
	SavesFloat(code []byte) (size int64, keepsFloats bool)
	// Selects reports whether the first instruction, which Sweep must know, may stand for a branch in the source.
	Selects(code []byte) bool
	// Condition describes a Branch, if a few bits decide it.
	Condition(code []byte) (Condition, bool)
	// References appends the addresses that swept instructions mention, other than their targets.
	References(dst []Reference, code []byte, insts []Inst) []Reference
	// Text disassembles the first instruction.
	Text(code []byte, at uint64) string

	// FarJumps and NearJumps report whatever looks like a direct jump or call, whether or not an instruction starts there.
	// A near one reaches no further than NearReach; a far one may be left out if it reaches beyond FarReach.
	FarJumps(code []byte, at uint64, found func(from, to uint64))
	NearJumps(code []byte, at uint64, found func(from, to uint64))
	// StackSwitches likewise reports whatever looks like an instruction that replaces SP.
	StackSwitches(code []byte, at uint64, found func(at uint64))
}

const (
	// NearReach bounds the distance that a near jump covers.
	NearReach = 130
	// FarReach is the distance within which every far jump is reported.
	FarReach = 1 << 16
	// MaxSize is the length of the longest instruction.
	MaxSize = 15
)

// For returns the decoder for a machine as package arch names it, or nil.
func For(machine string, layout Addressing) Decoder {
	switch machine {
	case "amd64":
		return &x86{long: true, layout: layout}
	case "386":
		return &x86{layout: layout}
	case "arm64":
		return a64{}
	}
	return nil
}

func newDetail() Detail {
	return Detail{Via: NoRegister, Memory: Memory{Base: NoRegister, Index: NoRegister}}
}

// truthTable evaluates taken for every combination of count bits.
func truthTable(count int, taken func(bit func(int) bool) bool) (truth uint64) {
	for index := range 1 << count {
		if taken(func(n int) bool { return index>>n&1 != 0 }) {
			truth |= 1 << index
		}
	}
	return truth
}
