// Prints each function's name and result. It is built without debug information.
#include <stdbool.h>
#include <stdio.h>

#define KEEP __attribute__((noipa))

KEEP signed char is_byte(const signed char *p) { return *p; }
KEEP short is_short(const short *p) { return *p; }
KEEP unsigned is_unsigned(unsigned n) { return n * 2; }
KEEP long is_long(int n) { return n > 0 ? 0xffffffffL : 0; }
KEEP signed char is_cut(const long *p) { return *p + 1; }
KEEP signed char is_cut_to_zero(const long *p) { return *p * 3; }
KEEP int is_negative(int n) { return n > 0 ? -1 : 0; }
KEEP int is_small(int n) { return n + 41; }
KEEP bool is_false(const long *p) { return *p == 99; }

#define SHOW(function, argument) printf(#function " %ld\n", (long)function(argument))

int main(void) {
	SHOW(is_byte, &(signed char){-1});
	SHOW(is_short, &(short){-1});
	SHOW(is_unsigned, 0x7fffffff);
	SHOW(is_long, 1);
	SHOW(is_cut, &(long){256});
	SHOW(is_cut_to_zero, &(long){256});
	SHOW(is_negative, 1);
	SHOW(is_small, 1);
	SHOW(is_false, &(long){-256});
}
