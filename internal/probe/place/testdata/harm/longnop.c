// padded starts with a 10-byte nop. The program prints "21 21 0".
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

// Where the kernel offers it, a system call raises SIGSYS while this is set.
static volatile char dispatching;
enum { SET_SYSCALL_USER_DISPATCH = 59 };

int main(void) {
#ifdef UNWINDS
	signal(SIGPROF, profile);
#endif
#ifdef DISPATCHES
	prctl(SET_SYSCALL_USER_DISPATCH, 1, 0, 0, &dispatching);
#endif
#ifdef DISPATCHES_BY_NUMBER
	syscall(SYS_prctl, SET_SYSCALL_USER_DISPATCH, 1, 0, 0, &dispatching);
#endif
	dispatching = 1;
	long first = padded(10), second = padded(10);
	dispatching = 0;
#ifdef GROWS_HEAP
	if (sbrk(1 << 20) == (void *)-1)
		return 1;
#endif
	if (fork() == 0)
		_exit(padded(10) != first);
	int status;
	wait(&status);
	printf("%ld %ld %d\n", first, second, status);
}
