// Every call passes the same k, so clang stops passing it, and the later parameters move up.
void (*volatile show)(long *, long *, long *, char *);
volatile long input;

static __attribute__((noinline)) void stored(long k, long n, long m, char c) { show(&k, &n, &m, &c); }

// The struct is on the stack in any case, so it says nothing of the registers.
struct three { long a, b, c; };
static __attribute__((noinline)) void before_struct(long *k, long n, struct three s) { show(k, &n, &s.a, 0); }

// It loses nothing, and reads its last argument only after a branch.
static __attribute__((noinline)) void late(long a, long b, long c, long d, long e, long f, long g, long h, long last) {
	if (input == 0)
		return;
	show(0, 0, 0, 0);
	input = a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ last;
}

int main(void) {
	static long constant;
	before_struct(&constant, input, (struct three){input, input, input});
	late(input, input, input, input, input, input, input, input, input);
	stored(7, input, input, input);
	return 0;
}
