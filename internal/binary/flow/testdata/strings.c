// Calls string functions twenty times each, with 0x7b as the last argument.
#include <stdio.h>
#include <string.h>

int main(void) {
	static char from[256], to[256];
	long sum = 0;
	for (int i = 0; i < 20; i++) {
		memset(from, 'a' + i, 0x7b);
		from[i + 40] = 0x7b;
		memcpy(to, from, 0x7b);
		sum += strchr(to, 0x7b) - to + (memchr(to, 'c', 0x7b) != NULL) + strncmp(to, from, 0x7b) + to[5];
	}
	printf("%ld\n", sum);
}
