// The program of the recordings with inlined copies, strings, deep stacks and losses.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
volatile long sink;

static inline long twice(long n) { return sink = 2 * n; }
long (*volatile called)(long) = twice; // so that it has a copy of its own too
KEPT long holder(long n) { return sink = n, twice(n) + 1; }

struct point { int x, y; };
KEPT void greet(const char *name, struct point *at) { sink = name[0] + at->x + at->y; }

KEPT long bottom(long n) { return sink = n; }
KEPT long descend(long n) { return sink = n ? descend(n - 1) : bottom(n); }

KEPT void often(long n) { sink = n; }

int main(void) {
  sink = holder(1) + holder(2) + called(3);
  greet("world", &(struct point){3, 4});
  descend(12);
  if (!getenv("STALL")) return 0;
  kill(getppid(), SIGSTOP); // the recorder, so that its buffer overflows
  for (long n = 0; n < 2000; n++) often(n);
  kill(getppid(), SIGCONT);
}
