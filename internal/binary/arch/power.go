package arch

import "github.com/uprobe/uprobe/internal/probe/fetch"

// Prefixed instructions take eight bytes, so the width is not fixed.
func ppc64le() *Arch {
	const linkRegister = 65
	registers := make([]string, linkRegister+1)
	copy(registers, numbered("%gpr", 0, 31))
	registers[linkRegister] = "%link"
	return &Arch{
		Name: "ppc64le", Alignment: 4,
		SP: "%gpr1", IP: "%nip", Flags: "%ccr", FramePointer: "%gpr31",
		ReturnAddress: fetch.Expr{Base: "%link"},
		Goroutine:     "%gpr30",
		// The stack has 32 bytes of linkage, then room for the eight arguments that are in registers.
		C:         Convention{Args: numbered("%gpr", 3, 10), Results: numbered("%gpr", 3, 4), StackArgs: 96, FloatArgs: 13},
		Go:        goConvention(append(numbered("%gpr", 3, 10), numbered("%gpr", 14, 17)...), 32, 12),
		registers: registers,
	}
}
