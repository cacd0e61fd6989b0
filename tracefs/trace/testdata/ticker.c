// Calls tick(n) for n from 1 to the number on each line of its input, and then says so.
#include <stdio.h>

__attribute__((noipa)) long tick(long n) { return n + 1; }

int main(void) {
	long count;
	while (scanf("%ld", &count) == 1) {
		for (long n = 1; n <= count; n++)
			tick(n);
		printf("did %ld\n", count);
		fflush(stdout);
	}
}
