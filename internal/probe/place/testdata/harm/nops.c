// Probes on these 5-byte nops would overwrite the red zone, and kill the forked child. It prints "84 84 0".
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOP5 ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00\n"
#undef _SDT_NOP
#define _SDT_NOP .long 0x00441f0f; .byte 0

asm(".globl padded\n.type padded, @function\npadded:\n" NOP5 "lea 1(%rdi,%rdi), %rax\nret\n.size padded, .-padded");
long padded(long);

__attribute__((noipa)) long line(long n) {
	volatile long x = n, y = n + 1;
	asm volatile(NOP5);
	return x + y;
}

// The instruction after this nop runs three times a call.
__attribute__((noipa)) long loop(long n) {
	volatile long x = n, y = n + 1;
	asm volatile("mov $3, %%ecx" : : : "ecx");
	asm volatile(NOP5 "1: dec %%ecx\njnz 1b" : : : "ecx");
	return x + y;
}

// Neither neighbour of this nop runs exactly when it does.
__attribute__((noipa)) void cornered(long n) {
	asm volatile("test %0, %0\njz 1f" : : "r"(n));
	asm volatile(NOP5 "1:");
}

__attribute__((noipa)) long marked(long n) {
	volatile long x = n, y = n + 1;
	STAP_PROBE1(nops, mark, n);
	return x + y;
}

static long all(void) { return padded(10) + line(10) + loop(10) + marked(10); }

int main(void) {
	long first = all(), second = all();
	if (fork() == 0)
		_exit(all() != first);
	int status;
	wait(&status);
	printf("%ld %ld %d\n", first, second, status);
}
