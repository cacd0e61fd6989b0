// The program behind the captures in this folder. It calls handle 3 times and fib 9 times.
#include <stdio.h>

__attribute__((noinline)) long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

__attribute__((noinline)) int handle(int id, const char *path) { return id == 2 ? -2 : fib(id == 1 ? 1 : 3) + !path; }

int main(void) {
	int sum = handle(1, "/index");
	sum += handle(2, "two words, \"é\"");
	sum += handle(3, NULL);
	sum += fib(2);
	printf("%d\n", sum);
}
