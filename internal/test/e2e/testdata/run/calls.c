// A program that knows how many calls it makes. The first argument picks what it does.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
static volatile long sink;

TRACED long work(long n, const char *s) { return 2 * n + s[0]; }
TRACED void never(void) { sink++; }
TRACED void early(void) { sink++; }
__attribute__((constructor)) static void before_main(void) { early(); }

TRACED void loop(long count) {
	for (long n = 0; n < count; n++) sink += work(n, "abc");
}

TRACED void inner(long micros) { usleep(micros); sink++; }
TRACED void outer(void) { inner(20000); inner(1); sink++; }

TRACED long recurse(long depth) {
	if (depth == 1) return 1;
	long below = recurse(depth - 1);
	sink = below;
	return below + 1;
}

// Recursion that no analysis of direct calls can see.
TRACED long hidden(long depth);
static long (*volatile again)(long) = hidden;
TRACED long hidden(long depth) {
	long below = depth == 1 ? 0 : again(depth - 1);
	sink = below;
	return below + 1;
}

TRACED long forward(long n) { return work(n + 1, "x"); }

static jmp_buf escape;
TRACED long jumper(long n) {
	if (n % 2) longjmp(escape, 1);
	return n;
}

#ifdef COROUTINES
static ucontext_t home, sides[2];
TRACED long yielder(long side) {
	swapcontext(&sides[side], &home);
	return side;
}
static void side_main(int side) {
	for (int i = 0; i < 5; i++) printf("%ld", yielder(side));
}
static void coroutines(void) {
	for (int side = 0; side < 2; side++) {
		getcontext(&sides[side]);
		sides[side].uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
		sides[side].uc_link = &home;
		makecontext(&sides[side], (void (*)(void))side_main, 1, side);
	}
	for (int turn = 0; turn < 12; turn++) swapcontext(&home, &sides[turn % 2]);
}
#endif

static void *loop_thread(void *count) { loop((long)count); return NULL; }
static void in_thread(void *(*body)(void *), long count) {
	pthread_t thread;
	pthread_create(&thread, NULL, body, (void *)count);
	pthread_join(thread, NULL);
}

// For each number on stdin, makes that many calls here and as many in a new thread.
static void *serve(void *unused) {
	puts("ready");
	fflush(stdout);
	for (long count, round = 1; scanf("%ld", &count) == 1; round++) {
		loop(count);
		in_thread(loop_thread, count);
		printf("done %ld\n", round);
		fflush(stdout);
	}
	return unused;
}

int main(int argc, char **argv) {
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? atol(argv[2]) : 0;
	if (!strcmp(mode, "loop")) loop(count);
	if (!strcmp(mode, "nest")) outer();
	if (!strcmp(mode, "recurse")) printf("%ld", recurse(count));
	if (!strcmp(mode, "hidden")) printf("%ld", hidden(count));
	if (!strcmp(mode, "forward")) printf("%ld", forward(count));
	if (!strcmp(mode, "say")) work(0, argv[2]);
	if (!strcmp(mode, "serve")) in_thread(serve, 0);
	if (!strcmp(mode, "whoami")) printf("%d %d", getuid(), getpid()), loop(1);
	if (!strcmp(mode, "exit")) return loop(1), count;
#ifdef COROUTINES
	if (!strcmp(mode, "coroutines")) coroutines();
#endif
	if (!strcmp(mode, "longjmp"))
		for (volatile long n = 0; n < count; n++)
			if (!setjmp(escape)) printf("%ld", jumper(n));
	if (!strcmp(mode, "family")) {
		if (fork() == 0) return in_thread(loop_thread, count), 0;
		loop(count);
		in_thread(loop_thread, count);
		wait(NULL);
	}
	return 0;
}
