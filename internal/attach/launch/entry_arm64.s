#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigaction 134
#define SYS_rt_sigprocmask 135
#define SIGSET_SIZE 8

// uprobe_entry is the program's first instruction. See entryActions. It leaves the stack as the kernel made it.
TEXT uprobe_entry(SB), NOSPLIT|NOFRAME, $0
	MOVD $0, R1                  // change nothing
	MOVD $SIGSET_SIZE, R3
	MOVD $0, R4                  // the signal
	MOVD $·entryActions(SB), R2
	MOVD $SYS_rt_sigaction, R8

next:
	ADD  $1, R4
	ADD  $sigaction__size, R2
	MOVD R4, R0
	SVC
	CMP  $(const_signalCount-1), R4
	BLT  next

	MOVD $·entryMask(SB), R2
	MOVD $SYS_rt_sigprocmask, R8
	SVC
	JMP  _rt0_arm64_linux(SB)
