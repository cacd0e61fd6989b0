// Passes real zeros, a null pointer and one to memory that is gone, each after a call that leaves other values behind.
#include <stddef.h>
#include <sys/mman.h>

struct item { long id, count; const char *name; struct item *next; };

__attribute__((noipa)) void look(int label, struct item *item) {}

// Each round is a jump to the function's first instruction.
__attribute__((noipa)) struct item *last(struct item *item);
#ifdef __x86_64__
__asm__(".text\n.globl last\n.type last, @function\n"
	"last: mov %rdi, %rax\nmov 24(%rdi), %rdi\ntest %rdi, %rdi\njnz last\nret\n"
	".size last, . - last\n");
#else
struct item *last(struct item *item) { return item->next ? last(item->next) : item; }
#endif

int main(void) {
	void *gone = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(gone, 1);
	_Alignas(64) struct item second = {77, 5, "second", NULL}, first = {1, 0, "", &second};
	look(1, &first);
	look(2, NULL);
	look(3, &first);
	look(4, gone);
	look(5, &second);
	return last(&first) != &second;
}
