// Calls each string function forty times. In half of the calls, a long set or
// many near matches make the C library's fast version jump to its plain one.
#include <string.h>

int main(void) {
	static char text[8192], needle[64];
	memset(text, 'a', sizeof text - 1);
	memset(needle, 'a', sizeof needle - 2);
	needle[sizeof needle - 2] = 'b';
	long sum = 0;
	for (int i = 0; i < 40; i++) {
		const char *set = i % 2 ? "xy" : "bcdefghijklmnopqrstuvwxyz";
		sum += strspn(text, set) + strcspn(text, set);
		sum += !strstr(text, i % 2 ? "xy" : needle) + !strcmp(text, set);
	}
	return sum == 0;
}
