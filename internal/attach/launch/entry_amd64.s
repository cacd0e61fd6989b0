#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigaction 13
#define SYS_rt_sigprocmask 14
#define SIGSET_SIZE 8

// uprobe_entry is the program's first instruction. See entryActions. It leaves the stack as the kernel made it.
TEXT uprobe_entry(SB), NOSPLIT|NOFRAME, $0
	MOVQ $0, SI                  // change nothing
	MOVQ $SIGSET_SIZE, R10
	MOVQ $0, DI                  // the signal
	LEAQ ·entryActions(SB), DX

next:
	INCQ DI
	ADDQ $sigaction__size, DX
	MOVQ $SYS_rt_sigaction, AX
	SYSCALL
	CMPQ DI, $(const_signalCount-1)
	JLT  next

	LEAQ ·entryMask(SB), DX
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL
	JMP  _rt0_amd64_linux(SB)
