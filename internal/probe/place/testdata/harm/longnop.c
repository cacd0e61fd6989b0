// padded starts with a 10-byte nop. The program prints "21 21 0".
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

asm(".globl padded\n.type padded, @function\npadded:\n.byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
    "lea 1(%rdi,%rdi), %rax\nret\n.size padded, .-padded");
long padded(long);

#ifdef UNWINDS
#include <execinfo.h>
static void profile(int number) {
	void *frames[8];
	backtrace(frames, 8);
}
#endif

int main(void) {
#ifdef UNWINDS
	signal(SIGPROF, profile);
#endif
	long first = padded(10), second = padded(10);
	if (fork() == 0)
		_exit(padded(10) != first);
	int status;
	wait(&status);
	printf("%ld %ld %d\n", first, second, status);
}
