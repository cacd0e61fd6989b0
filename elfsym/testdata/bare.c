// Needs no C library, so that any compiler can build it for any machine.
volatile int sink;

__attribute__((noinline)) void work(int n) { sink += n; }

void _start(void) {
	for (int i = 0; i < 100; i++) work(i);
#ifdef __i386__
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#endif
}
