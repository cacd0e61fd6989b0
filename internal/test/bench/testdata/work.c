// Usage: work CALLS THREADS REPORT. Each thread calls work CALLS times; REPORT gets the nanoseconds a call took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static __thread volatile long sink;

__attribute__((noipa)) long work(long n, const char *s) {
#ifdef LONG_NOP
	asm volatile(".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0" : "+r"(n), "+r"(s));
#endif
	return n + s[n & 3];
}

static void *loop(void *calls) {
	for (long n = 0; n < (long)calls; n++) sink += work(n, "hello, world");
	return NULL;
}

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	long calls = atol(argv[1]), others = atol(argv[2]) - 1;
	pthread_t threads[256];
	double start = now();
	for (long i = 0; i < others; i++) pthread_create(&threads[i], NULL, loop, (void *)calls);
	loop((void *)calls);
	for (long i = 0; i < others; i++) pthread_join(threads[i], NULL);
	double elapsed = now() - start;
	struct timespec cpu;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	FILE *report = fopen(argv[3], "w");
	return !report || fprintf(report, "%f %f\n", elapsed / calls, cpu.tv_sec * 1e9 + cpu.tv_nsec) < 0;
}
