// Two builds of one program. Where the first has the start of step, the second is in the middle of a constant,
// so a breakpoint that stays behind changes what the second prints.
#include <stdio.h>

long constant(void), step(void);

__asm__(".text\n"
	".globl constant, step\n"
	".type constant, @function\n"
	".type step, @function\n"
	"constant:\n"
#ifdef SECOND
	"movabs $0x0102030405060708, %rax\n"
#else
	"xor %eax, %eax\n"
#endif
	"ret\n"
	".size constant, . - constant\n"
	"step:\n"
	"xor %eax, %eax\n"
	"ret\n"
	".size step, . - step\n"
	".org constant + 32, 0xcc\n");

int main(void) {
	printf("%016lx", constant() + step());
	return 0;
}
