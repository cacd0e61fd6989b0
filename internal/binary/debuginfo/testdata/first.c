#include "shapes.h"

// gcc inlines the test and splits off the rest, which it may then inline back.
static int partly(int n) {
	if (n < 2)
		return 0;
	printf("%d\n", n), printf("%d\n", n + 1), printf("%d\n", n + 2), printf("%d\n", n + 3), printf("%d\n", n + 4);
	return 1;
}
int (*volatile indirect)(int) = partly;

int discarded(int n) { return area(n, 9); }

int main(int argc, char **argv) {
	int total = area(argc, 2);
	// BLANK
	total += other((struct hidden *)argv, total);
	return area(total, 3) + indirect(argc) + partly(argc);
}
