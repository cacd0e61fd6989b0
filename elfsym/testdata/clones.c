// At -O2, GCC clones, splits and inlines these functions.
#include <stdio.h>
#include <stdlib.h>

volatile int sink;
volatile int ten = 10;
struct pair { long a, b; };

static __attribute__((noinline)) int scaled(int n, int factor) { return sink += n * factor; }
static __attribute__((noinline)) long first(struct pair *p) { return sink += p->a; }

#define BUSY(n) printf("%.0s", "" + (n) * 0), printf("%.0d", sink * 0), fflush(stdout), sink += (n)

int split(int n) {
	if (__builtin_expect(n % 2 == 0, 1)) return 0;
	BUSY(n); BUSY(n + 1); BUSY(n + 2); BUSY(n + 3); BUSY(n + 4); BUSY(n + 5);
	return sink;
}
int (*volatile split_pointer)(int) = split;

__attribute__((noinline, cold)) void complain(int n) { fprintf(stderr, "negative: %d\n", n); }

__attribute__((noinline)) int checked(int n) {
	if (n < 0) {
		complain(n);
		sink = n * sink;
	}
	return sink += n;
}

static inline __attribute__((always_inline)) void only_inlined(int n) {
	sink += n; // the marked line
}

void both(int n) { sink ^= n; }
void (*volatile both_pointer)(int) = both;

int main(void) {
	struct pair *p = calloc(1, sizeof *p);
	for (int i = 0; i < ten; i++) {
		p->a = sink;
		scaled(i, 7);
		first(p);
		split(i);
		split_pointer(i);
		checked(i);
		only_inlined(i);
		both(i);
		both_pointer(i);
	}
	only_inlined(ten);
	return 0;
}
