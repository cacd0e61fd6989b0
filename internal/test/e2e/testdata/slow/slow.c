// Calls that are quick, slow, left by longjmp and never over. It prints its pid, and each slow call's wall time.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))

enum { QUICK, SLOW, CANCELLED, STUCK };

static jmp_buf cancelled;

PROBED int handle(int kind, int ms) {
	if (ms > 0)
		usleep(1000 * ms);
	if (kind == CANCELLED)
		longjmp(cancelled, 1);
	while (kind == STUCK)
		pause();
	return -kind;
}

PROBED int signal_to(int pid, int duration) { return pid + duration; }

PROBED int batch(void) {
	int sum = 0;
	for (int i = 0; i < 7; i++)
		sum += handle(QUICK, 0);
	return sum;
}

static void *stuck(void *unused) {
	pthread_setname_np(pthread_self(), "stuck");
	handle(STUCK, 0);
	return unused;
}

static long long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

// The thread outlives its call, and waits further down the stack than that began.
PROBED void idle(int ms) {
	volatile char zeros[512] = {0};
	usleep(1000 * ms + zeros[0]);
}

int main(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, stuck, NULL);
	batch();
	signal_to(5, 1);
	signal_to(getpid(), 2);
	long long before = now();
	handle(SLOW, 400);
	long long after = now();
	if (!setjmp(cancelled))
		handle(CANCELLED, 1000);
	long long left = now();
	idle(1000);
	printf("%d %lld %lld %lld\n", getpid(), before, after, left);
	return 0;
}
