package asm_test

import (
	"fmt"

	"github.com/uprobe/uprobe/ebpfx/asm"
)

func Example() {
	program := asm.Program{
		asm.Comment("return 1 if the second argument is above 100"),
		asm.Load(asm.U64, asm.R2, asm.R1, 8),
		asm.Mov(asm.R0, 0),
		asm.If(asm.R2, asm.Le, 100, "done"),
		asm.Mov(asm.R0, 1),
		asm.Label("done"),
		asm.Exit(),
	}
	code, err := program.Assemble()
	fmt.Print(program)
	fmt.Println(len(code), "bytes", err)
	// Output:
	//       ; return 1 if the second argument is above 100
	//    0: r2 = *(u64 *)(r1 +8)
	//    1: r0 = 0
	//    2: if r2 <= 100 goto done
	//    3: r0 = 1
	// done:
	//    4: exit
	// 40 bytes <nil>
}
