// Runs through many kinds of frame between two signals, which tell a debugger where to start and stop stepping.
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART static __attribute__((noinline))

static volatile int sink, four = 4;
static void *volatile escaped;

APART int leaf(int n) { return n * sink + 1; }

APART int recurses(int n) {
	int result = n ? recurses(n - 1) : leaf(n);
	sink = result;
	return result + n;
}

APART int tail(int n) { return recurses(n + sink % 2); }

APART int grows(int n) {
	escaped = alloca(n * 16);
	return leaf(n) + sink;
}

APART int realigns(int n) {
	_Alignas(64) char aligned[64];
	char sized[n];
	escaped = aligned;
	escaped = sized;
	return leaf(n) + sink;
}

APART int large(int n) {
	char buffer[5000];
	escaped = buffer;
	return leaf(n) + sink;
}

APART __attribute__((cold)) int rare(int n) { return leaf(n) + sink; }

APART int splits(int n) {
	int first = leaf(n);
	if (four == 4) {
		sink = rare(first);
		sink = rare(n);
	}
	return leaf(first) + n;
}

APART int compare(const void *a, const void *b) { return leaf(*(const int *)a) - *(const int *)b; }

APART void handle(int number) { sink = leaf(number) + sink; }

#ifdef __aarch64__
// The kernel has this code in the vDSO, but qemu in no file.
void restore(void);
__asm__(".pushsection .text; .globl restore; .balign 4; nop; restore: mov x8, #139; svc #0; .popsection");
#define RESTORER .sa_flags = 0x04000000, .sa_restorer = restore
#else
#define RESTORER
#endif

static int (*volatile shapes[])(int) = {tail, grows, realigns, large, splits};

int main(void) {
	struct sigaction action = {.sa_handler = handle, RESTORER};
	sigaction(SIGUSR1, &action, NULL);
	pid_t self = getpid();
	kill(self, SIGUSR2);

	for (int i = 0; i < 5; i++)
		sink = shapes[i](four);
	int numbers[] = {3, 1, 2};
	qsort(numbers, 3, sizeof(int), compare);
	struct timespec now;
	clock_getres(CLOCK_MONOTONIC, &now); // clock_gettime would retry for ever when stepped
	kill(self, SIGUSR1);

	kill(self, SIGUSR2);
	return 0;
}
