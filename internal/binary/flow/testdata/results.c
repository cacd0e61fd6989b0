// Each function's name starts with what it returns.
#include <stdbool.h>
#include <stddef.h>

#define KEEP __attribute__((noinline))

volatile int sink;
int (*volatile other_int)(int);
bool (*volatile other_bool)(int);
long (*volatile other_long)(int);

KEEP int int_error(int n) { return n > 1 ? -1 : 0; }
KEEP int int_member(const int *p) { return p[3]; }
KEEP int int_sum(int a, int b) { return a + b; }
KEEP int int_stored(int n) { return sink = n * 1000; }
KEEP int int_high_half(long n) { return n >> 32; }
KEEP int int_low_half(long n) { return n; }
KEEP int int_passed_on(int n) { return other_int(n); }
KEEP int int_checked(int n) {
	if (n < 0)
		return -22;
	int result = other_int(n);
	sink = 1;
	return result;
}
KEEP int int_index(const char *s, char c) {
	for (long i = 0; s[i]; i++)
		if (s[i] == c)
			return i;
	return -1;
}
KEEP int int_switch(int n) {
	switch (n) {
	case 0: sink = 4; return -1;
	case 1: sink += 5; return 7;
	case 2: sink -= 6; return -9;
	case 3: sink ^= 7; return 300;
	case 4: sink |= 8; return 2;
	}
	return 0;
}
KEEP int int_masked(int n) { return n & ~0xfe; }

KEEP bool bool_equal(const long *p) { return p[0] == 99; }
KEEP bool bool_both(int a, int b) { return a == 3 && b == 4; }
KEEP bool bool_either(const int *p) { return !p || p[1] > 7; }
KEEP bool bool_negated(int n) { return !other_bool(n); }
KEEP bool bool_kept(int n) {
	bool result = other_bool(n);
	other_int(n);
	return result;
}

KEEP long long_error(long n) { return n > 1 ? -1 : n; }
KEEP long long_member(const long *p) { return p[3]; }
KEEP long long_sum(long a, long b) { return a + b; }
KEEP long long_widened(int n) { return n; }
KEEP long long_or_zero(int n) {
	if (n < 0)
		return 0;
	long result = other_long(n);
	sink = 1;
	return result;
}
KEEP long long_mixed(const unsigned *small, const long *large) { return small ? *small : *large; }

KEEP double float_half(int n) { return n / 2.0; }
KEEP void void_store(int n) { sink = n * 1000; }
KEEP void void_nothing(int *p) { *p = 1; }
KEEP void void_call(int n) {
	other_int(n);
	sink = 2;
}
KEEP void void_count(int *p) {
	if (--*p == 0)
		sink = 3;
}

int main(int argc, char **argv) { return int_stored(argc) < 0; }
