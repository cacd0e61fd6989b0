// A call spins until a signal handler jumps out of it. Then main spins, and never overwrites the call's frame.
// It prints how many nanoseconds passed up to the jump.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf cancelled;
static volatile sig_atomic_t alarms;
static struct timespec began, jumped;

static void on_alarm(int number) {
	(void)number;
	if (++alarms == 1) {
		clock_gettime(CLOCK_MONOTONIC, &jumped);
		alarm(1);
		siglongjmp(cancelled, 1);
	}
}

__attribute__((noipa)) int handle(void) {
	getppid(); // on arm64, only a function that calls another puts its return address on the stack
	while (alarms == 0)
		;
	return 1;
}

__attribute__((noipa)) int far_below(void) {
	volatile char room[64 << 10];
	room[0] = 1;
	return handle() + room[0];
}

int main(void) {
	signal(SIGALRM, on_alarm);
	clock_gettime(CLOCK_MONOTONIC, &began);
	alarm(1);
	volatile int landed = sigsetjmp(cancelled, 1);
	getpid(); // hides where the jump goes on, so that no probe sees it
	if (!landed)
		far_below();
	while (alarms < 2)
		;
	printf("%lld\n", (jumped.tv_sec - began.tv_sec) * 1000000000LL + jumped.tv_nsec - began.tv_nsec);
	return 0;
}
