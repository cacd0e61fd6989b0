extern volatile int sink;

static __attribute__((noinline, used)) void hidden(int n) { sink |= n; }

void other_hidden(int n) {
	hidden(n);
	sink++;
}
