#include "textflag.h"

TEXT ·sum(SB), NOSPLIT, $0-24
	MOVD a+0(FP), R2
	MOVD b+8(FP), R3
	ADD  R3, R2
	MOVD R2, ret+16(FP)
	MOVD $1, R0
	RET
