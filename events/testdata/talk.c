// talk COUNT PAUSE_MS LENGTH: calls say() COUNT times with a string of LENGTH
// bytes, and pauses before the first call and after the second.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char text[8192];

__attribute__((noinline)) long say(long n, const char *s) { return n + 1; }

int main(int argc, char **argv) {
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof here, &here);
	memset(text, 'x', atoi(argv[3]));
	for (long n = 0; n < atol(argv[1]); n++) {
		if (n == 0 || n == 2)
			usleep(1000 * atoi(argv[2]));
		say(n, text);
	}
	return 0;
}
