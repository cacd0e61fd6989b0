// Prints how often it calls each function that gets inlined.
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

// gcc inlines the test and splits off the rest, which it may then inline back.
static int in_partly(int n) {
	if (n % 3)
		return 0;
	sink = rand(), sink = rand(), sink = rand(), sink = rand(), sink = rand(), sink = rand(), sink = rand(), sink = rand();
	return 1;
}
int (*volatile indirect)(int) = in_partly;

static inline int in_branches(int n, int scale) {
	if (n & 1)
		sink = scale * 7;
	else
		sink = rand();
	return n + scale;
}

static inline int in_loops(int n) {
	for (int i = 0; i < n % 4; i++)
		sink = rand();
	return n;
}

static inline int in_nests(int n) { return in_branches(n, sink) + in_loops(n); }

int main(int argc, char **argv) {
	int rounds = 49 + argc, total = 0;
	for (int i = 0; i < rounds; i++)
		total += in_partly(i) + indirect(i) + in_nests(i) + in_branches(i / 3, argc);
	sink = total;
	printf("{\"in_partly\":%d,\"in_branches\":%d,\"in_loops\":%d,\"in_nests\":%d}\n", 2 * rounds, 2 * rounds, rounds, rounds);
}
