// Functions that compilers would not reliably give: loops from the first instruction, and a callee that pops its argument.
#include <stdio.h>

#if defined(__x86_64__)
#define SPIN "spin: dec %rdi; jg spin; mov $41, %eax; ret"
#define WALK "walk: mov (%rdi), %rax; test %rax, %rax; jz 1f; mov %rax, %rdi; jmp walk; 1: mov 8(%rdi), %rax; ret"
#define POPS "pops: pop %rdx; pop %rax; push %rdx; ret"
#define PUSHES "pushes: push %rdi; call pops; ret"
#else
#define SPIN "spin: sub x0, x0, 1; cbnz x0, spin; mov x0, 41; ret"
#define WALK "walk: ldr x1, [x0]; cbz x1, 1f; mov x0, x1; b walk; 1: ldr x0, [x0, 8]; ret"
#define POPS "pops: ldr x0, [sp], 16; ret"
#define PUSHES "pushes: str x30, [sp, -16]!; str x0, [sp, -16]!; bl pops; ldr x30, [sp], 16; ret"
#endif
#define FUNCTION(name, code) __asm__(".text; .globl " name "; .type " name ", %function; " code "; .size " name ", . - " name);

FUNCTION("spin", SPIN)
FUNCTION("walk", WALK)
FUNCTION("pops", POPS)
FUNCTION("pushes", PUSHES)

struct node {
	struct node *next;
	long value;
};
long spin(long), walk(struct node *), pushes(long);

int main(void) {
	struct node last = {0, 9}, middle = {&last, 0}, first = {&middle, 0};
	for (long n = 1; n <= 3; n++) {
		printf("spin %ld\n", spin(40 * n));
		printf("walk %ld\n", walk(&first));
		printf("pops %ld\n", pushes(n));
	}
}
