// Usage: naps [CALLS]. Each call of nap asks a child for a byte, and waits the 2 ms that the child takes to send it.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int requests[2], answers[2];

__attribute__((noinline, noclone)) void nap(void) {
	char byte = 0;
	if (write(requests[1], &byte, 1) != 1 || read(answers[0], &byte, 1) != 1) abort();
}

int main(int argc, char **argv) {
	if (pipe(requests) || pipe(answers)) return 1;
	if (fork() == 0) {
		close(requests[1]);
		for (char byte; read(requests[0], &byte, 1) == 1;) {
			usleep(2000);
			if (write(answers[1], &byte, 1) != 1) break;
		}
		return 0;
	}
	puts("ready");
	fflush(stdout);
	for (long left = argc > 1 ? atol(argv[1]) : 100000; left > 0; left--) nap();
}
