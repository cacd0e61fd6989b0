// A program of many functions, which share their offsets in the page. A round calls the Nth of them N % 5 + 1 times.
// Each letter on stdin asks for something, and "done N" follows the Nth.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEN(F, p) F(p##0) F(p##1) F(p##2) F(p##3) F(p##4) F(p##5) F(p##6) F(p##7) F(p##8) F(p##9)
#define HUNDRED(F, p) TEN(F, p##0) TEN(F, p##1) TEN(F, p##2) TEN(F, p##3) TEN(F, p##4) \
	TEN(F, p##5) TEN(F, p##6) TEN(F, p##7) TEN(F, p##8) TEN(F, p##9)
#define ALL(F) HUNDRED(F, 1) HUNDRED(F, 2)

static volatile long sink;
#define DEFINE(n) __attribute__((noipa, aligned(256))) void fn_##n(void) { sink += n; sink ^= 3 * n; }
#define CALL(n) for (int i = 0; i <= n % 5; i++) fn_##n();
ALL(DEFINE)

// No code near these two tells them apart.
#define TWIN(name) \
	__attribute__((noipa, aligned(4096), section(".text." #name))) long name(long n) { return n + 1; } \
	asm(".pushsection .text." #name ", 1\n.balign 4096\n.popsection");
TWIN(twin_a)
TWIN(twin_b)

static void *one_round(void *unused) {
	ALL(CALL)
	twin_a(twin_b(twin_b(0)));
	return unused;
}

int main(int argc, char **argv) {
	if (argc > 1) return one_round(NULL), 0;
	setlinebuf(stdout);
	puts("ready");
	pthread_t thread;
	for (int request, served = 1; (request = getchar()) != EOF; served++) {
		switch (request) {
		case 'r':
			one_round(NULL);
			break;
		case 't':
			pthread_create(&thread, NULL, one_round, NULL);
			pthread_join(thread, NULL);
			break;
		case 'f': // a child makes one round, and another once it has begun a new program at new addresses
			if (fork() == 0) {
				one_round(NULL);
				execl(argv[0], argv[0], "once", NULL);
				_exit(1);
			}
			wait(NULL);
			break;
		}
		printf("done %d\n", served);
	}
}
