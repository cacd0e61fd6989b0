// parse makes 10 calls of leaf, and throws every other time. The handler makes 5 more, further down the stack.
#define TRACED extern "C" __attribute__((noipa))

static volatile long sink;

TRACED void leaf(long n) { sink = sink + n; }

TRACED void deep() {
	volatile char room[512];
	room[0] = 0;
	leaf(room[0]);
	sink = room[0];
}

TRACED void parse(int fails) {
	leaf(1);
	if (fails) throw fails;
}

int main() {
	for (int i = 0; i < 10; i++) {
		try {
			parse(i % 2);
		} catch (int) {
			deep();
		}
	}
}
