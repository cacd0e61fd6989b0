#include "textflag.h"

// long greet(long n, const char *s) returns 2n.
TEXT greet<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	LEAQ  (DI)(DI*1), AX
	POPQ  BX
	RET

TEXT stepped<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ (DI)(DI*1), AX
	RET

TEXT whence<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ (SP), AX
	RET

// long nap(const struct timespec *length) is the system call nanosleep.
TEXT nap<>(SB), NOSPLIT|NOFRAME, $0
	XORL SI, SI
	MOVL $35, AX
	SYSCALL
	RET

#define CALL_EACH(function) \
	MOVQ calls+0(FP), BX; \
	MOVQ s+8(FP), SI;     \
	XORL DI, DI;          \
next:                     \
	CMPQ DI, BX;          \
	JGE  done;            \
	INCQ DI;              \
	CALL function(SB);    \
	JMP  next;            \
done:                     \
	RET

TEXT ·callGreet(SB), NOSPLIT, $0-16
	CALL_EACH(greet<>)

TEXT ·callStepped(SB), NOSPLIT, $0-16
	CALL_EACH(stepped<>)

TEXT ·callWhence(SB), NOSPLIT, $0-8
	CALL whence<>(SB)
	MOVQ AX, ret+0(FP)
	RET

TEXT ·callNap(SB), NOSPLIT, $0-8
	MOVQ length+0(FP), DI
	CALL nap<>(SB)
	RET
