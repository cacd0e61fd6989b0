// The library's parse calls leaf once, and jumps to the program. That calls leaf twice, from deeper in its stack.
#include <setjmp.h>

int leaf(void);
int parse(jmp_buf *out);

#ifdef LIBRARY
static volatile int leaves;

__attribute__((noipa)) int leaf(void) { return ++leaves; }

int parse(jmp_buf *out) {
	if (leaf() > 0)
		longjmp(*out, 1);
	return 0;
}
#else
__attribute__((noipa)) int far_below(void) {
	volatile char room[4096];
	room[0] = 1;
	return leaf() + leaf() + room[0];
}

int main(void) {
	static jmp_buf out;
	for (volatile int i = 0; i < 5; i++) {
		if (!setjmp(out))
			parse(&out);
		far_below();
	}
	return 0;
}
#endif
