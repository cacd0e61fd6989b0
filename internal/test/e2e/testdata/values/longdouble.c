// Prints each call as the tracer should, with every long double exact, in hexadecimal.
#include <float.h>
#include <math.h>
#include <stdio.h>

struct account { char kind; long double balance; };

volatile long double sink;

// Nine use up arm64's registers, so that the last is on the stack on every machine.
__attribute__((noinline)) void take(long double a, long double b, long double c, long double d, long double e, long double f,
	long double g, long double h, long double last, int after, struct account *account, long double *pointer) {
	sink = a + b + c + d + e + f + g + h + last + after + account->balance + *pointer;
}

int main(void) {
	volatile long double values[] = {0.1L, -2.5L, 1 / 3.0L, 0, -0.0L, 1 + LDBL_EPSILON, 0x1p64L, 0x1p-70L, 123456789012345678.9L,
		LDBL_MAX, LDBL_MIN, LDBL_MIN * LDBL_EPSILON, INFINITY, -INFINITY, NAN};
	for (int i = 0; i < sizeof values / sizeof *values; i++) {
		long double v = values[i], negated = -v;
		struct account account = {'s', v};
		take(v, v, v, v, v, v, v, v, v, i, &account, &negated);
		printf("%d %La %La\n", LDBL_MANT_DIG, v, negated);
	}
}
