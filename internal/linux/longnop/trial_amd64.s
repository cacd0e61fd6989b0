#include "textflag.h"

#define MARK $0x5a5a5a5a

TEXT ·keepsRedZone(SB), NOSPLIT|NOFRAME, $0-1
	LEAQ ret+0(FP), DI
	MOVQ SP, SI
	MOVQ MARK, -8(SI)
	JMP  nop<>(SB)

// nop finishes keepsRedZone. It is apart so that it has an address.
TEXT nop<>(SB), NOSPLIT|NOFRAME, $0
	LONG  $0x1f0f2e66 // cs nopw 0(%rax,%rax,1)
	LONG  $0x00000084
	WORD  $0x0000
	CMPQ  -8(SI), MARK
	SETEQ (DI)
	RET

TEXT ·nopAddress(SB), NOSPLIT, $0-8
	LEAQ nop<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
