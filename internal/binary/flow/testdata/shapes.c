// Calls each function named shape_* exactly CALLS times, with arguments from 0 up.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLS 12
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

volatile long sink;

KEEP long helper(long n) { return n * 3 + sink; }
KEEP long other(long n) { return n - sink; }
KEEP __attribute__((cold)) void rare(long n) { sink += n & 1; }
long (*volatile pointer)(long) = helper;
long (*array[2])(long) = {helper, other};

KEEP long shape_leaf(long n) { return n + 1; }
KEEP long shape_tail(long n) { return helper(n + 1); }
KEEP long shape_maybe_tail(long n) { return n > 4 ? helper(n) : 7; }
KEEP long shape_pointer_tail(long n) { return n & 1 ? pointer(n) : 0; }
KEEP long shape_array_tail(long n) { return array[n & 1](n); }
KEEP long shape_library_tail(long n) { return atol(n & 1 ? "12" : sink ? "3" : "45"); }
KEEP long shape_frame(long n) { return helper(n) + other(n); }

KEEP long shape_switch(long n) {
	switch (n) {
	case 0: return sink + 4;
	case 1: return helper(9);
	case 2: sink = 0; return 2;
	case 3: return pointer(n);
	case 4: return sink * 5;
	case 5: return other(sink);
	case 6: return sink ^ 9;
	case 7: return sink << 2;
	}
	return -1;
}

KEEP long shape_cold(long n) {
	long a = helper(n);
	if (n == 3) {
		rare(a);
		rare(n);
		return helper(a) + n;
	}
	if (n == 5)
		rare(n);
	return other(a) + a;
}

KEEP long shape_cold_case(long n) {
	long a = helper(n);
	switch (n) {
	case 0: return a + other(1);
	case 1: return a * other(2);
	case 2: rare(a); return helper(a) - n;
	case 3: return a - other(3);
	case 4: return a ^ helper(4);
	case 5: return a | helper(5);
	}
	return a;
}

KEEP long shape_labels(long n) {
	static void *const labels[] = {&&again, &&done};
	long rounds = 0;
again:
	rounds += sink + 1;
	goto *labels[--n < 0];
done:
	return rounds;
}

KEEP long shape_variable_array(long n) {
	long sum = 0;
	for (long i = 1; i < 3; i++) {
		volatile long scratch[n + i];
		scratch[0] = i;
		sum += helper(scratch[0]);
	}
	return sum;
}

KEEP void never_returns(long n) { exit(n); }
KEEP long ping(long n);
KEEP long pong(long n) { return n ? ping(n - 1) * sink + 1 : 0; }
KEEP long ping(long n) { return n ? pong(n - 1) * sink + 2 : 0; }
KEEP void *who_called(void) { return __builtin_return_address(0); }
KEEP void *asks_who_called(void) { return who_called(); }
KEEP long measures(const char *s) { return strlen(s) + helper(1); }
KEEP long prints(long n) { return printf("%ld\n", n) + 1; }

static long first_choice(long n) { return n + 100 + sink; }
static long second_choice(long n) { return n * 200 - sink; }
static void *resolve(void) { return sink ? first_choice : second_choice; }
long chosen(long) __attribute__((ifunc("resolve")));

typedef long shape(long);
extern shape *const assembly_shapes[];

int main(void) {
	static shape *const volatile shapes[] = {
		shape_leaf, shape_tail, shape_maybe_tail, shape_pointer_tail, shape_array_tail, shape_library_tail,
		shape_frame, shape_switch, shape_cold, shape_cold_case, shape_labels, shape_variable_array, NULL,
	};
	for (long n = 0; n < CALLS; n++) {
		for (int i = 0; shapes[i]; i++)
			printf("%ld ", shapes[i](n));
		for (int i = 0; assembly_shapes[i]; i++)
			printf("%ld ", assembly_shapes[i](n));
		prints(chosen(n));
	}
	never_returns(0);
}
