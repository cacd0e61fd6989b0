// Functions with different kinds of frame.
#include <alloca.h>
#include <stdio.h>

__attribute__((noinline, section("signs"))) int plain(int n) { return printf("%d\n", n) + n; }

__attribute__((noinline)) int grows(int n) { return puts(alloca(n)) + plain(n); }

__attribute__((noinline)) int realigns(int n) {
	_Alignas(64) char aligned[64];
	char sized[n];
	return puts(aligned) + puts(sized);
}

int discarded(int n) { return grows(n) * plain(n); }

int main(int argc, char **argv) { return argc > 5 ? grows(argc) + realigns(argc) : 0; }
