#include <stdbool.h>
#include <stdio.h>

#define KEEP __attribute__((noinline))

volatile int sink;
int (*volatile other)(int);

KEEP int fails(int n) { return n > 1 ? -1 : 0; }
KEEP bool matches(const long *p) { return *p == 99; }
KEEP int passes_on(int n) { return other(n); }
KEEP double halves(int n) { return n / 2.0; }

struct pair { long first, second; };

KEEP static int ignored(int n) { sink = n * 3; return n > 5 ? -1 : 0; }
KEEP static int constant(int n) { sink = n * 1000; return 0; }
KEEP static int ends_in_call(int n) { other(n); return 7; }
KEEP static struct pair half_used(long n) { return (struct pair){n + 1, n * 9}; }
KEEP static struct pair both_used(long n) { return (struct pair){n + 2, n * 5}; }
KEEP static int tested(int n) { return n > 5 ? -1 : 0; }
KEEP static int stored(int n) { return sink = n * 1000; }

int main(int argc, char **argv) {
	ignored(argc);
	struct pair both = both_used(argc);
	printf("%d %d %ld %ld %ld\n", constant(argc), ends_in_call(argc), half_used(argc).second, both.first, both.second);
	return tested(argc) + stored(argc);
}
