// A program that knows its own counts and sums. With an argument, it first moves itself by writing to that cgroup.procs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noipa))

struct lock { long holder; };

struct lock big_lock = {-1};        // in .data
static struct lock shard_locks[64]; // in .bss

APART void take(struct lock *lock) { lock->holder++; }
APART long reserve(uint64_t size, int delta) { return size ? -delta : 0; }

APART void small(void) {
	for (int i = 1; i <= 100; i++) reserve(i, -i);
	take(&big_lock);
	take(&shard_locks[5]);
	__asm__ volatile(""); // no tail call
}

APART void huge(struct lock *on_heap) {
	for (int i = 0; i < 3; i++) reserve(UINT64_MAX, 1000);
	for (int i = 0; i < 7; i++) take(&big_lock);
	take(on_heap);
	__asm__ volatile("");
}

int main(int argc, char **argv) {
	small();
	if (argc > 1) {
		FILE *procs = fopen(argv[1], "w");
		if (!procs || fprintf(procs, "%d\n", getpid()) < 0 || fclose(procs) != 0) return 1;
	}
	huge(calloc(1, sizeof(struct lock)));
	return 0;
}
