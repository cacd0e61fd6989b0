// Passes zeros that are real and pointers that lead nowhere. Each call has a label.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct account { long id; const char *owner; struct account *next; };

__attribute__((noipa)) void use(int label, struct account *a, const char *s) {}

static struct account in_bss[1000];

int main(void) {
	long page = sysconf(_SC_PAGESIZE);
	char *fresh = mmap(0, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *gone = fresh + 2 * page, *wild = (char *)0xdeadbeef000;
	munmap(gone, page);
	struct account good = {1, "ann", &good}, on_stack = {0}, half_wild = {2, wild, (void *)gone};

	use(1, &good, "text");
	use(2, (void *)gone, gone);
	use(3, &on_stack, "");
	use(4, (void *)wild, wild);
	use(5, &in_bss[500], (char *)&in_bss[700]);
	use(6, (void *)(fresh + page - 8), fresh);
	use(7, &half_wild, calloc(1, 1));
	memset(gone - 16, 'x', 16);
	((long *)gone)[-1] = 0;
	use(8, (void *)(gone - 8), gone - 16);
	memset(gone - 8, 'y', 8);
	use(9, 0, gone - 8);
}
