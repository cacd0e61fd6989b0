// Functions that a linker can fold, true aliases, and a function that is inlined.

#define KEPT __attribute__((noinline))
volatile int sink;

KEPT int twin(int n) { return n * 3 + sink; }
KEPT int twin_too(int n) { return n * 3 + sink; }

KEPT int fetch(int n) { return n * 5 - sink; }
int fetch64(int) __attribute__((alias("fetch")));
int __lib_fetch(int) __attribute__((alias("fetch")));
int obtain(int) __attribute__((weak, alias("fetch")));

KEPT int store(int n) { return sink = n * 7; }
int keep(int) __attribute__((alias("store")));

int tiny(int n) { return sink += n; }
int (*volatile pointer)(int) = tiny;

#define LONE(n) KEPT int lone##n(void) { return sink + n + 100; }
LONE(1) LONE(2) LONE(3) LONE(4) LONE(5) LONE(6) LONE(7) LONE(8) LONE(9)

int main(int argc, char **argv) {
  return twin_too(argc) + fetch(argc) + store(argc) + tiny(argc) + pointer(argc) == -1;
}
