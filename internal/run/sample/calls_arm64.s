#include "textflag.h"

// long greet(long n, const char *s) returns 2n.
TEXT greet<>(SB), NOSPLIT|NOFRAME, $0
	WORD $0x14000001 // a branch to the next instruction, which the assembler would drop
	ADD  R0, R0, R0
	RET

TEXT stepped<>(SB), NOSPLIT|NOFRAME, $0
	ADD R0, R0, R0
	RET

TEXT whence<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R30, R0
	RET

// long nap(const struct timespec *length) is the system call nanosleep.
TEXT nap<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $0, R1
	MOVD $101, R8
	SVC
	RET

#define CALL_EACH(function) \
	MOVD calls+0(FP), R19; \
	MOVD s+8(FP), R1;      \
	MOVD $0, R20;          \
next:                      \
	CMP  R19, R20;         \
	BGE  done;             \
	ADD  $1, R20;          \
	MOVD R20, R0;          \
	CALL function(SB);     \
	B    next;             \
done:                      \
	RET

TEXT ·callGreet(SB), NOSPLIT, $0-16
	CALL_EACH(greet<>)

TEXT ·callStepped(SB), NOSPLIT, $0-16
	CALL_EACH(stepped<>)

TEXT ·callWhence(SB), NOSPLIT, $0-8
	CALL whence<>(SB)
	MOVD R0, ret+0(FP)
	RET

TEXT ·callNap(SB), NOSPLIT, $0-8
	MOVD length+0(FP), R0
	CALL nap<>(SB)
	RET
