package arch

import "github.com/uprobe/uprobe/internal/probe/fetch"

func amd64() *Arch {
	return &Arch{
		Name: "amd64", Alignment: 1,
		SP: "%sp", IP: "%ip", Flags: "%flags", FramePointer: "%bp",
		ReturnAddress: fetch.Expr{Base: "%sp"}.Load(0), ReturnPop: 8, EntryCFA: 8,
		Goroutine: "%r14",
		C: Convention{
			Args:    []string{"%di", "%si", "%dx", "%cx", "%r8", "%r9"},
			Results: []string{"%ax", "%dx"}, StackArgs: 8, FloatArgs: 8,
		},
		Go: goConvention([]string{"%ax", "%bx", "%cx", "%di", "%si", "%r8", "%r9", "%r10", "%r11"}, 8, 15),
		registers: append([]string{"%ax", "%dx", "%cx", "%bx", "%si", "%di", "%bp", "%sp"},
			append(numbered("%r", 8, 15), "%ip")...),
	}
}

// A 64-bit kernel knows these registers by the same names.
func i386() *Arch {
	return &Arch{
		Name: "386", Alignment: 1,
		SP: "%sp", IP: "%ip", Flags: "%flags", FramePointer: "%bp",
		ReturnAddress: fetch.Expr{Base: "%sp"}.Load(0), ReturnPop: 4, EntryCFA: 4,
		C:         Convention{Results: []string{"%ax", "%dx"}, StackArgs: 4},
		Go:        goConvention(nil, 4, 0),
		registers: []string{"%ax", "%cx", "%dx", "%bx", "%sp", "%bp", "%si", "%di", "%ip"},
	}
}
