// Usage: deep CALLS THREADS REPORT, as for work.c, but with one thread, whose stack at work is 20 frames deep.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noipa)) long work(long n) { return n + 1; }

// Each level has a few locals, as real functions do.
#define LEVEL(name, next) \
	__attribute__((noipa)) long name(long n) { \
		volatile long locals[4] = {n}; \
		return next(n) + locals[0]; \
	}
LEVEL(level15, work) LEVEL(level14, level15) LEVEL(level13, level14) LEVEL(level12, level13) LEVEL(level11, level12)
LEVEL(level10, level11) LEVEL(level9, level10) LEVEL(level8, level9) LEVEL(level7, level8) LEVEL(level6, level7)
LEVEL(level5, level6) LEVEL(level4, level5) LEVEL(level3, level4) LEVEL(level2, level3) LEVEL(level1, level2)

static double nanoseconds(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	long calls = atol(argv[1]);
	double start = nanoseconds(CLOCK_MONOTONIC);
	for (long n = 0; n < calls; n++) sink += level1(n);
	double elapsed = nanoseconds(CLOCK_MONOTONIC) - start;
	FILE *report = fopen(argv[3], "w");
	return !report || fprintf(report, "%f %f\n", elapsed / calls, nanoseconds(CLOCK_PROCESS_CPUTIME_ID)) < 0;
}
