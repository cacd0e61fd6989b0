// Calls a function whose parameters are not numbered as they are declared, and of which the last is on the stack.
#include <stddef.h>

__attribute__((noipa)) long put(double weight, const char *key, int delta, size_t count, long d, long e, long f, long last) {
	return weight + *key + delta + count + d + e + f + last;
}

int main(void) {
	for (int i = 1; i <= 10; i++) put(0.5, i % 2 ? "odd" : "even", -i, 100 * i, 4, 5, 6, i % 3);
}
