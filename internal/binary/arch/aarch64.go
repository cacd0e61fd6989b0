package arch

import "github.com/uprobe/uprobe/internal/probe/fetch"

func arm64() *Arch {
	return &Arch{
		Name: "arm64", Alignment: 4, FixedWidth: true,
		SP: "%sp", IP: "%pc", Flags: "%pstate", FramePointer: "%x29",
		ReturnAddress: fetch.Expr{Base: "%x30"},
		Goroutine:     "%x28",
		C: Convention{
			Args: numbered("%x", 0, 7), Results: numbered("%x", 0, 1),
			FloatArgs: 8, IndirectResult: "%x8",
		},
		Go:        goConvention(numbered("%x", 0, 15), 8, 16),
		registers: append(numbered("%x", 0, 30), "%sp", "%pc"),
	}
}
