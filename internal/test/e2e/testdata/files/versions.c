// Two builds of one program. Where the first has the function step, the second has the middle of a constant,
// which a breakpoint left over from the first would change.
#include <stdio.h>

unsigned long constant(void);
void step(void);

__asm__(".text\n"
	".globl constant, step\n"
	".type constant, @function\n"
	"constant:\n"
#if VERSION == 1
	"	xor %eax, %eax\n"
	"	ret\n"
	".size constant, .-constant\n"
	".type step, @function\n"
	"step:	push %rbp\n"
	"	pop %rbp\n"
	"	ret\n"
	".size step, .-step\n"
	"	.skip 6, 0x90\n"
#else
	"	movabs $0x0102030405060708, %rax\n"
	"step:	ret\n"
	"	nop\n"
#endif
);

int main(void) {
	step();
	printf("constant %lx\n", constant());
}
