// Runs itself again from inside two calls, with so much more on its stack that the new ones would look nested.
#include <string.h>
#include <unistd.h>

static char padding[100000];

int descend(int argc, char **argv) {
	if (argc > 1) return 0;
	memset(padding, 'x', sizeof padding - 1);
	execl(argv[0], argv[0], padding, NULL);
	return 1;
}

int main(int argc, char **argv) { return descend(argc, argv); }
