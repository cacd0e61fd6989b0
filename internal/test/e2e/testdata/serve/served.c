// A program that is served and replaced. With SECOND, its code lies elsewhere and it has no `retired`.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
static volatile long sink;

#ifdef SECOND
TRACED void padding(void) { for (int i = 0; i < 9; i++) sink += sink * 0x12345678 + i; }
#else
TRACED void retired(void) { sink++; }
#endif

TRACED long work(long n, const char *secret) { return 2 * n + secret[0]; }
TRACED void nap(void) { usleep(30000); sink++; }
TRACED void die(void) { raise(SIGKILL); sink++; }

void odd(void) __asm__("odd\xff\xfe");
TRACED void odd(void) { sink++; }

static inline __attribute__((always_inline)) void folded(long n) { sink += n; }

static jmp_buf escape;
TRACED void jumper(long n) {
	if (n % 2) longjmp(escape, 1);
	sink++;
}

TRACED void loop(long count) {
	for (volatile long n = 0; n < count; n++) {
		sink += work(n, "hunter2");
		folded(n);
		odd();
#ifndef SECOND
		retired();
#endif
		if (!setjmp(escape)) jumper(n);
	}
}

int main(int argc, char **argv) {
	long count = argc > 2 ? atol(argv[2]) : 0;
	loop(count);
	if (!strcmp(argv[1], "nap")) nap();
	if (!strcmp(argv[1], "die")) die();
	if (strcmp(argv[1], "serve")) return 0;
	setlinebuf(stdout);
	puts("ready");
	for (long round = 1; scanf("%ld", &count) == 1; round++) {
		loop(count);
		printf("done %ld\n", round);
	}
}
