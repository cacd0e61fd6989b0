// Leaks known amounts through every function of the allocator, and frees as much again.
// Each function that leaks is named leak_*, and no other leaves anything behind.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))

// jemalloc's own functions, where it is loaded.
extern void *mallocx(size_t, int) __attribute__((weak));
extern void *rallocx(void *, size_t, int) __attribute__((weak));
extern size_t xallocx(void *, size_t, size_t, int) __attribute__((weak));
extern void dallocx(void *, int) __attribute__((weak));
extern void sdallocx(void *, size_t, int) __attribute__((weak));

static void *volatile sink;
static volatile size_t huge = SIZE_MAX / 2 - 4096;
static void *aligned_block;

NAMED void leak_malloc(void) { for (int i = 0; i < 3; i++) sink = malloc(100); }
NAMED void leak_calloc(void) { sink = calloc(7, 30); }
NAMED void leak_strdup(void) { sink = strdup("twelve bytes"); }
NAMED void *small_block(void) { return sink = malloc(10); }
NAMED void leak_realloc(void) { sink = realloc(small_block(), 50000); }
NAMED void leak_realloc_null(void) { sink = 0; sink = realloc(sink, 41); }
NAMED void leak_reallocarray(void) { sink = reallocarray(small_block(), 11, 100); }
NAMED void leak_aligned_alloc(void) { sink = aligned_alloc(256, 512); }
NAMED void leak_memalign(void) { sink = memalign(4096, 70); }
NAMED void leak_valloc(void) { sink = valloc(90); }

NAMED void leak_posix_memalign(void) {
	if (posix_memalign(&aligned_block, 1024, 333) || posix_memalign(&aligned_block, 8, 1000)) abort();
}

NAMED void leak_failed_realloc(void) {
	void *block = sink = malloc(77);
	if (realloc(block, huge) || reallocarray(sink, huge, 4)) abort();
}

NAMED void leak_mallocx(void) {
	void *block = sink = mallocx(1000, 0);
	if (xallocx(block, 1010, 0, 0) < 1010) abort();
}

NAMED void leak_rallocx(void) { sink = rallocx(mallocx(8, 0), 6000, 0); }

NAMED void tidy(void) {
	free(small_block());
	free(sink = calloc(3, 3));
	free(sink = realloc(small_block(), 200000));
	free(sink = realloc(small_block(), 0));
	free(sink = aligned_alloc(256, 512));
	free(sink = memalign(4096, 70));
	if (posix_memalign(&aligned_block, 1024, 333)) abort();
	free(aligned_block);
	if (!posix_memalign(&aligned_block, 3, 8) || (sink = malloc(huge))) abort();
	if (mallocx) {
		dallocx(mallocx(5, 0), 0);
		sdallocx(mallocx(64, 0), 64, 0);
	}
}

// The threads swap their blocks, so that each frees and moves those of the others.
static void *shared;

NAMED void *churn(void *unused) {
	for (int i = 0; i < 100; i++) {
		void *other = __atomic_exchange_n(&shared, malloc(2000), __ATOMIC_SEQ_CST);
		free(realloc(other, 5000));
	}
	return unused;
}

NAMED void leak_before_fork(void) { sink = malloc(555); }
NAMED void leak_in_child(void) { sink = malloc(666); }
NAMED void leak_after_exec(void) { sink = malloc(888); }

int main(int argc, char **argv) {
	if (argc > 1) {
		leak_after_exec();
		return 0;
	}
	leak_malloc(), leak_calloc(), leak_strdup(), leak_realloc(), leak_realloc_null(), leak_reallocarray();
	leak_aligned_alloc(), leak_memalign(), leak_valloc(), leak_posix_memalign(), leak_failed_realloc();
	if (mallocx) leak_mallocx(), leak_rallocx();
	tidy();

	pthread_t threads[3];
	for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, churn, 0);
	for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
	free(shared);

	leak_before_fork();
	if (fork() == 0) {
		free(sink); // the parent's copy is still a leak
		leak_in_child();
		_exit(0);
	}
	if (fork() == 0) {
		small_block(); // the exec takes it away
		execl(argv[0], argv[0], "again", (char *)0);
		abort();
	}
	while (wait(0) > 0) {}
	return 0;
}
