package arch

import (
	"slices"

	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// The alignment allows for compressed instructions.
func riscv64() *Arch {
	args := numbered("%a", 0, 7)
	return &Arch{
		Name: "riscv64", Alignment: 2,
		SP: "%sp", IP: "%epc", FramePointer: "%s0",
		ReturnAddress: fetch.Expr{Base: "%ra"},
		Goroutine:     "%s11",
		C:             Convention{Args: args, Results: numbered("%a", 0, 1), FloatArgs: 8},
		Go:            goConvention(slices.Concat(args, numbered("%s", 0, 7)), 8, 16),
		registers: slices.Concat([]string{"", "%ra", "%sp", "%gp", "%tp"}, numbered("%t", 0, 2),
			numbered("%s", 0, 1), args, numbered("%s", 2, 11), numbered("%t", 3, 6)),
	}
}
