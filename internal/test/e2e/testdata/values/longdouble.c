// Prints each call as the tracer should, with every wide float exact, in hexadecimal.
#define __STDC_WANT_IEC_60559_TYPES_EXT__
#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef QUAD
typedef _Float128 wide;
#define LIMIT(name) FLT128_##name
#define format strfromf128
#else
typedef long double wide;
#define LIMIT(name) LDBL_##name
#define format strfroml
#endif

struct account { char kind; wide balance; };

volatile wide sink;

// Eight use up the floating-point registers, so that the last is on the stack on every machine.
__attribute__((noinline)) void take(wide a, wide b, wide c, wide d, wide e, wide f, wide g, wide h, wide last,
	int after, struct account *account, wide *pointer) {
	sink = a + b + c + d + e + f + g + h + last + after + account->balance + *pointer;
}

int main(void) {
	volatile wide values[] = {(wide)1 / 10, -2.5, (wide)1 / 3, 0, -0.0, 1 + LIMIT(EPSILON), 0x1p64, 0x1p-70,
		123456789012345678.9L, LIMIT(MAX), LIMIT(MIN), LIMIT(MIN) * LIMIT(EPSILON), INFINITY, -INFINITY, NAN};
	for (int i = 0; i < sizeof values / sizeof *values; i++) {
		wide v = values[i], negated = -v;
		struct account account = {'s', v};
		char texts[2][64];
		take(v, v, v, v, v, v, v, v, v, i, &account, &negated);
		format(texts[0], sizeof texts[0], "%a", v);
		format(texts[1], sizeof texts[1], "%a", negated);
		printf("%d %s %s\n", LIMIT(MANT_DIG), texts[0], texts[1]);
	}
}
