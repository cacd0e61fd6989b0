// Swaps the page of one function for an anonymous copy, and then calls it. Given an argument, it waits in between.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

__attribute__((noipa, aligned(PAGE), section("moved_code"))) int moved(int n) { return n * 2; }
// This section has the name by which node is recognised.
__attribute__((noipa, aligned(PAGE), section("lpstub"))) int stays(int n) { return n * 3; }

int main(int argc, char **argv) {
	(void)argv;
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, (void *)moved, PAGE);
	mremap(copy, PAGE, PAGE, MREMAP_FIXED | MREMAP_MAYMOVE, (void *)moved);
	if (argc > 1) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	return moved(3) != stays(2);
}
