package arch

import "github.com/uprobe/uprobe/internal/probe/fetch"

// Tracefs on this machine reads the general registers only: neither the instruction address nor the flags.
func s390x() *Arch {
	return &Arch{
		Name: "s390x", Alignment: 2,
		SP: "%r15", FramePointer: "%r11",
		ReturnAddress: fetch.Expr{Base: "%r14"}, EntryCFA: 160,
		Goroutine: "%r13",
		C:         Convention{Args: numbered("%r", 2, 6), Results: []string{"%r2"}, StackArgs: 160, FloatArgs: 4},
		// Before Go 1.26 everything went on the stack.
		Go:        goConvention(numbered("%r", 2, 9), 8, 16),
		registers: numbered("%r", 0, 15),
	}
}
