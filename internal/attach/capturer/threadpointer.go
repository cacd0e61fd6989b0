package capturer

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/attach/hook"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
)

// findThreadPointer returns where the kernel's task_struct has the base of %fs, or 0 if that cannot be learnt.
// A probe sees no such register, and only BTF has the offset. So a program looks for our own value in our own task.
func findThreadPointer() int {
	const sysArchPrctl, archGetFS = 158, 0x1003
	if runtime.GOARCH != "amd64" {
		return 0
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var own uint64
	if _, _, errno := unix.RawSyscall(sysArchPrctl, archGetFS, uintptr(unsafe.Pointer(&own)), 0); errno != 0 {
		return 0
	}
	program, err := ebpfx.Load(ebpfx.ProgramSpec{
		Name: "find_fsbase", Type: ebpfx.RawTracepoint, Code: searchOwnTask(own), License: hook.License,
	})
	if err != nil {
		return 0
	}
	defer program.Close()
	offset, _ := bpfsys.RunOnce(program.FD()) // it is 0 after a failure
	return int(offset)
}

// searchOwnTask returns a program whose result is the offset of a word in the current task_struct, or 0.
func searchOwnTask(wanted uint64) asm.Program {
	const largestTask, wordSize, slot = 16 << 10, 8, -8
	const task, offset, sought = asm.R6, asm.R7, asm.R8
	return asm.Program{
		asm.Call(asm.GetCurrentTask), asm.Mov(task, asm.R0), asm.Mov(offset, 0), asm.Mov64(sought, wanted),
		asm.Label("next"),
		asm.Mov(asm.R1, asm.FP), asm.ALU(asm.R1, asm.Add, slot), asm.Mov(asm.R2, wordSize),
		asm.Mov(asm.R3, task), asm.ALU(asm.R3, asm.Add, offset), asm.Call(asm.ProbeReadKernel),
		asm.Load(asm.U64, asm.R1, asm.FP, slot), asm.If(asm.R1, asm.Eq, sought, "found"),
		asm.ALU(offset, asm.Add, wordSize), asm.If(offset, asm.Lt, largestTask, "next"),
		asm.Mov(offset, 0),
		asm.Label("found"),
		asm.Mov(asm.R0, offset), asm.Exit(),
	}
}
