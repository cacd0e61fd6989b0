// The program of the recordings beside it.
#define KEPT __attribute__((noinline))
volatile long sink;

KEPT long leaf(long n) { return sink = 2 * n; }
KEPT long outer(long n) { return leaf(n) + 1; }
// Odd numbers leave by a direct jump, and 2 by a jump through a pointer, which needs a guard.
long (*target)(long) = leaf, (**next)(long) = &target;
KEPT long forward(long n) { return n & 1 ? leaf(n) : n == 2 ? (*next)(n) : -1; }
KEPT long around(long n) { return forward(n) + 1; }

int main(void) {
  for (long n = 0; n < 4; n++) sink = outer(n) + around(n);
}
