// Does what each letter on stdin asks, and then echoes it.
#include <stdlib.h>
#include <unistd.h>

enum { BLOCKS = 50, ROUNDS = 1000 };
static void *volatile blocks[BLOCKS], *volatile sink;

__attribute__((noinline)) void leak_late(void) { sink = malloc(77); }

int main(void) {
	char letter;
	while (read(0, &letter, 1) == 1) {
		if (letter == 'a') {
			for (int i = 0; i < BLOCKS; i++) blocks[i] = malloc(10);
		}
		if (letter == 'f') { // the rounds fill the tracer's buffer on whichever CPUs they run
			for (int i = 0; i < ROUNDS; i++) free(sink = malloc(20));
			for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
		}
		if (letter == 'l') leak_late();
		if (write(1, &letter, 1) != 1) return 1;
	}
}
