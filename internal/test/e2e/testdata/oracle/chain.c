// Reaches leaf through inlined calls, alloca, recursion and a callback from libc, and then on a thread of its own.
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>

static volatile int sink;

__attribute__((noinline)) void leaf(int n) {
	sink += n;
}

static inline __attribute__((always_inline)) void inner(int n) {
	leaf(n);
	sink++;
}

static inline __attribute__((always_inline)) void outer(int n) {
	inner(n + 1);
	sink++;
}

__attribute__((noinline)) void grows(int n) {
	volatile char *room = alloca(100 + sink % 7);
	room[0] = n;
	outer(n);
	sink += room[0];
}

__attribute__((noinline)) void descend(int n) {
	if (n > 0)
		descend(n - 1);
	else
		grows(sink);
	sink++;
}

static int compare(const void *a, const void *b) {
	descend(12 + sink % 1);
	return *(const int *)a - *(const int *)b;
}

static void *worker(void *unused) {
	grows(sink);
	return unused;
}

int main(void) {
	int pair[] = {2, 1};
	qsort(pair, 2, sizeof *pair, compare);
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	return 0;
}
