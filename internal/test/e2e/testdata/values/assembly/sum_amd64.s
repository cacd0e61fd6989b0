#include "textflag.h"

// The register ends with something other than the result.
TEXT ·sum(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), CX
	ADDQ b+8(FP), CX
	MOVQ CX, ret+16(FP)
	MOVQ $1, AX
	RET
