// Calls work() a known number of times, in the way that argv[1] names, once a
// byte arrives on stdin. Each thread numbers its calls from 0.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long calls;
static __thread long made;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

__attribute__((noinline)) long work(long n, const char *text) { return n + 1; }

__attribute__((noinline)) void burst(void) {
	for (long i = 0; i < calls; i++)
		made = work(made, "hello");
}

static void say_ready(void) {
	puts("ready");
	fflush(stdout);
}

static void await(void) {
	char byte;
	if (read(0, &byte, 1) != 1)
		exit(1);
}

static pthread_t start(void *(*run)(void *)) {
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	if (pthread_create(&thread, &small, run, NULL))
		exit(2);
	return thread;
}

static void *gated(void *unused) {
	pthread_rwlock_rdlock(&gate);
	burst();
	return NULL;
}

// Changes CPU between bursts, so that only a merge keeps its calls in order.
static void *wander(void *unused) {
	pthread_rwlock_rdlock(&gate);
	for (int i = 0; i < 10; i++) {
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(i % 2, &one);
		sched_setaffinity(0, sizeof one, &one);
		burst();
	}
	return NULL;
}

// Makes 3 * 2^depth - 2 bursts, and runs on after each child has gone.
static void forks(int depth) {
	burst();
	if (depth == 0)
		return;
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			made = 0;
			forks(depth - 1);
			_exit(0);
		}
		wait(NULL);
	}
	burst();
}

static pthread_t leader;

static void *outlive(void *unused) {
	pthread_join(leader, NULL);
	burst();
	pthread_join(start(gated), NULL);
	forks(1);
	return NULL;
}

static void *headless(void *unused) {
	pthread_join(leader, NULL);
	say_ready();
	await();
	burst();
	return NULL;
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	calls = atol(argv[2]);
	leader = pthread_self();
	if (!strcmp(mode, "now")) {
		forks(1);
		return 0;
	}
	if (!strcmp(mode, "headless")) {
		start(headless);
		pthread_exit(NULL);
	}

	pthread_t threads[300];
	int count = 0;
	pthread_rwlock_wrlock(&gate);
	if (!strcmp(mode, "threads") || !strcmp(mode, "wander") || !strcmp(mode, "exec"))
		while (count < 2)
			threads[count++] = start(mode[0] == 'w' ? wander : gated);
	say_ready();
	if (!strcmp(mode, "breed")) {
		struct pollfd input = {0, POLLIN};
		while (count < 300 && !poll(&input, 1, 0)) {
			threads[count++] = start(gated);
			usleep(100);
		}
		printf("%d threads\n", count);
		fflush(stdout);
	}
	await();
	if (!strcmp(mode, "exec")) {
		burst();
		execl(argv[0], argv[0], "now", argv[2], NULL);
	}
	pthread_rwlock_unlock(&gate);
	while (count > 0)
		pthread_join(threads[--count], NULL);

	if (!strcmp(mode, "forks"))
		forks(3);
	if (!strcmp(mode, "orphan")) {
		burst();
		start(outlive);
		pthread_exit(NULL);
	}
	if (!strcmp(mode, "steps"))
		for (;; await())
			burst();
	while (!strcmp(mode, "forever"))
		burst();
	return 0;
}
