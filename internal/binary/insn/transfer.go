package insn

// Operation says how an instruction makes the value that it leaves in a register.
type Operation uint8

const (
	// Computed values come from arithmetic or memory, and all their bits count.
	Computed Operation = iota
	// Bounded values are never negative, nor above Limit.
	Bounded
	// Copied values take each bit from the same bit of their sources, junk included.
	Copied
	// Shifted values may be wider than what the program keeps of them.
	Shifted
	// Tested values are 1 or 0, as the flags say.
	Tested
)

// Transfer is how values flow through one instruction. A call's effect is left to the caller.
type Transfer struct {
	// Reads and Writes may hold more registers than the instruction really uses.
	Reads, Writes Registers
	// Uses holds only registers that it certainly reads.
	Uses Registers
	// To is the one register that the instruction exists to set, or NoRegister. Bits of it are written.
	To        Register
	Bits      int
	Operation Operation
	Limit     uint64
	// From and FromMemory are the sources of a Copied value.
	From       Registers
	FromMemory bool

	SetsFlags, UsesFlags bool
}

const everyRegister = ^Registers(0)

// unknownTransfer stands for an instruction that may do anything.
var unknownTransfer = Transfer{Reads: everyRegister, Writes: everyRegister, To: NoRegister, UsesFlags: true}

// only returns the one register in the set, or NoRegister.
func (s Registers) only() Register {
	for r := Register(0); r < 64; r++ {
		if s == 1<<r {
			return r
		}
	}
	return NoRegister
}

// setConstant describes the loading of a constant.
func (t *Transfer) setConstant(n int64) {
	if n >= 0 {
		t.Operation, t.Limit = Bounded, uint64(n)
	}
}
