// Calls that are inlined two deep, in a function without an exported name.
#include <stdio.h>

static inline __attribute__((always_inline)) int inner(int n) {
	return printf("%d\n", n);
}

static inline __attribute__((always_inline)) int middle(int n) {
	int sum = 0;
	for (int i = 0; i < n; i++)
		sum += inner(i);
	return sum;
}

static __attribute__((noinline)) int outer(int n) {
	puts("start");
	return middle(n) * inner(n);
}

int main(int argc, char **argv) {
	return outer(argc) + 1;
}
