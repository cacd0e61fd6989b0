// A program that is only read, for what it imports and names.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
#ifdef SETEUID
	if (seteuid(1) != 0) return 1;
#endif
#ifdef STARTS
	return system(STARTS);
#else
	return 0;
#endif
}
