// Calls each function a known number of times. With an argument it first waits for a line of input.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, used))

volatile int sink;
int counter = 1;
const char *volatile text = "seven b";

KEEP void work(int n) { sink += n; }
void work_alias(int) __attribute__((alias("work")));
static KEEP void hidden(int n) { sink ^= n; }
void other_hidden(int);

#ifdef FAR
__attribute__((section(".far")))
#endif
KEEP void far_away(int n) { sink -= n; }

// Linkers that fold identical code make these one function.
KEEP void twin_a(void) { sink *= 3; }
KEEP void twin_b(void) { sink *= 3; }

int (*volatile print)(const char *);

int main(int argc, char **argv) {
	print = puts;
	if (argc > 1) {
		print("waiting");
		fflush(stdout);
		getchar();
	}
	for (int i = 0; i < 100; i++) work(i);
	for (int i = 0; i < 7; i++) hidden(i);
	for (int i = 0; i < 4; i++) other_hidden(i);
	for (int i = 0; i < 5; i++) far_away(i);
	for (int i = 0; i < 2; i++) twin_a();
	for (int i = 0; i < 3; i++) twin_b();
	for (int i = getenv("STRLEN_CALLS") ? atoi(getenv("STRLEN_CALLS")) : 0; i > 0; i--) sink += strlen(text);
	return 0;
}
