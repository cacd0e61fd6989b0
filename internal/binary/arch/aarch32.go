package arch

import "github.com/uprobe/uprobe/internal/probe/fetch"

// The alignment allows for Thumb code.
func arm() *Arch {
	return &Arch{
		Name: "arm", Alignment: 2,
		SP: "%sp", IP: "%pc", Flags: "%cpsr", FramePointer: "%fp",
		ReturnAddress: fetch.Expr{Base: "%lr"},
		Goroutine:     "%r10",
		C:             Convention{Args: numbered("%r", 0, 3), Results: numbered("%r", 0, 1), FloatArgs: 8},
		Go:            goConvention(nil, 4, 0),
		registers:     append(numbered("%r", 0, 10), "%fp", "%ip", "%sp", "%lr", "%pc"),
	}
}
