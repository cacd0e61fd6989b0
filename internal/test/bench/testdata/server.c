// Usage: server CALLS THREADS REPORT. The threads share a CPU and pass a turn round a ring of pipes. Each call of
// handle waits for the turn and computes for 100 µs, so there are 10,000 switches a second, all inside calls.
// REPORT gets the nanoseconds that a call took, the CPU time in all, and that of a call.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WORK_NS = 100000, MOST_THREADS = 16, STACK_BYTES = 64 << 10, LONGEST_STEP_NS = 500 };

static int pipes[MOST_THREADS][2];
static long threads, calls_each;

static double now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

// A step that is longer than reading the clock can be was interrupted, and is no work done.
static void compute(void) {
	for (double done = 0, last = now(CLOCK_MONOTONIC); done < WORK_NS;) {
		double next = now(CLOCK_MONOTONIC);
		if (next - last < LONGEST_STEP_NS) done += next - last;
		last = next;
	}
}

__attribute__((noipa)) void handle(long self) {
	char turn;
	if (read(pipes[self][0], &turn, 1) != 1) abort();
	compute();
	if (write(pipes[(self + 1) % threads][1], &turn, 1) != 1) abort();
}

static void *serve(void *self) {
	// A deep stack, so that every copy of it has the full size.
	volatile char used[STACK_BYTES];
	for (int i = 0; i < STACK_BYTES; i++) used[i] = 1;
	for (long n = 0; n < calls_each; n++) handle((long)self);
	return used[0] ? NULL : self;
}

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	threads = atol(argv[2]);
	if (threads < 2 || threads > MOST_THREADS) return 2;
	calls_each = atol(argv[1]) / threads;
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	// Under this policy a thread that is woken does not preempt its waker, which would be a second switch.
	if (sched_setaffinity(0, sizeof one, &one) || sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0})) return 1;
	for (long i = 0; i < threads; i++)
		if (pipe(pipes[i])) return 1;

	pthread_t ring[MOST_THREADS];
	double start = now(CLOCK_MONOTONIC);
	for (long i = 0; i < threads; i++) pthread_create(&ring[i], NULL, serve, (void *)i);
	if (write(pipes[0][1], "x", 1) != 1) return 1;
	for (long i = 0; i < threads; i++) pthread_join(ring[i], NULL);
	double each = (now(CLOCK_MONOTONIC) - start) / (calls_each * threads), cpu = now(CLOCK_PROCESS_CPUTIME_ID);
	FILE *report = fopen(argv[3], "w");
	return !report || fprintf(report, "%f %f %f\n", each, cpu, cpu / (calls_each * threads)) < 0;
}
