// Leaves forward by a return, then by a jump through a pointer that is set too late for anyone to foresee.
static long twice(long n) { return 2 * n; }
long (*volatile next)(long);

__attribute__((noipa)) long forward(long n) { return n ? next(n) : -1; }

int main(void) {
	next = twice;
	forward(0);
	return forward(1) != 2;
}
