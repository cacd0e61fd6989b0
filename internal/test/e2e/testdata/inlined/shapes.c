// Inlined functions in the surroundings that optimisers rewrite. Built with -DTALLY, the program
// prints the name of each call, and of each marked line as it runs. Without it nothing hinders the optimiser.
#include <stdio.h>
#include <stdlib.h>

#ifdef TALLY
#define CALLED puts(__func__);
#define LINE printf("shapes.c:%d\n", __LINE__);
#else
#define CALLED
#define LINE
#endif
#define INLINE static inline __attribute__((always_inline))
#define HOST __attribute__((noinline))

volatile long sink;
long total, cells[64];
struct node { struct node *next; } nodes[8];

HOST void effect(long x) { sink = x; }
HOST void other_effect(long x) { sink = -x; }
HOST int ready(void) { return ++sink % 5 == 0; }

// Straight code.
INLINE void plain_call(long x) { CALLED effect(x); }
HOST void host_plain_call(long x) { plain_call(x); sink = 1; }

INLINE void plain_tail(long x) { CALLED effect(x + 1); }
HOST void host_plain_tail(long x) { sink = 2; plain_tail(x); }

INLINE void plain_store(long x) { CALLED sink = x; }
HOST void host_plain_store(long x) { plain_store(x); sink = 3; }

INLINE long plain_pure(long x) { CALLED return x * x + 7; }
HOST long host_plain_pure(long x) { return plain_pure(x) ^ 5; }

INLINE void plain_twice(long x) { CALLED effect(x); }
HOST void host_plain_twice(long x) { plain_twice(x); plain_twice(x); sink = 4; }

INLINE void plain_branchy(long x) { CALLED
  effect(x);
  if (x & 1) other_effect(x);
}
HOST void host_plain_branchy(long x) { plain_branchy(x); sink = 5; }

// Loops of the function's own.
INLINE int own_scan(const char *s) { CALLED int n = 0; while (s[n] != '.') n++; return n; }
HOST long host_own_scan(const char **v, int n) { long t = 0; for (int i = 0; i < n; i++) t += own_scan(v[i]); return t; }

INLINE void own_wait(void) { CALLED do {} while (!ready()); }
HOST void host_own_wait(long x) { effect(x); own_wait(); sink = 6; }

INLINE struct node *own_last(struct node *p) { CALLED struct node *q; do { q = p; p = p->next; } while (p); return q; }
HOST struct node *host_own_last(struct node *p) { sink = 7; return own_last(p); }

INLINE struct node *first_last(struct node *p) { CALLED struct node *q; do { q = p; p = p->next; } while (p); return q; }
HOST struct node *host_first_last(struct node *p) { return first_last(p); }

INLINE void guarded_wait(void) { CALLED do {} while (!ready()); }
HOST void host_guarded_wait(long x) { if (x & 1) guarded_wait(); sink = 8; }

// Loops of the caller's.
INLINE int polled(void) { CALLED if (ready()) return 1; return 0; }
HOST void host_polled(void) { for (;;) if (polled()) break; }

INLINE long vectorised(long x) { CALLED return x + 3; }
HOST void host_vectorised(int n) { for (int i = 0; i < n; i++) cells[i] = vectorised(cells[i]); }

INLINE void unrolled_store(long x) { CALLED sink = x; }
HOST void host_unrolled_store(void) { for (int i = 0; i < 4; i++) unrolled_store(i); }

INLINE void unrolled_call(void) { CALLED effect(1); }
HOST void host_unrolled_call(void) { int i; for (i = 0; i < 3; i++) unrolled_call(); }

INLINE void unrolled_apart(int i) { CALLED
  if (i == 0)
    effect(1);
  else
    other_effect(2);
}
HOST void host_unrolled_apart(void) { for (int i = 0; i < 2; i++) unrolled_apart(i); }

INLINE void summed(void) { CALLED total++; }
HOST void host_summed(void) { for (int i = 0; i < 50; i++) summed(); }

INLINE void summed_down(void) { CALLED total += 2; }
HOST void host_summed_down(unsigned n) { do summed_down(); while (--n); }

INLINE void summed_global(void) { CALLED total += 3; }
HOST void host_summed_global(void) { for (cells[0] = 0; cells[0] < 40; cells[0]++) summed_global(); }

INLINE void cleared(long *p) { CALLED *p = 0; }
HOST void host_cleared(long *v) { for (long *p = v; p < v + 64; p++) cleared(p); }

INLINE long hoisted(long x) { CALLED return x / 7; }
HOST void host_hoisted(long x) { for (int i = 0; i < 9; i++) effect(hoisted(x)); }

// Calls that are merged, moved, or made without their condition.
INLINE void merged(void) { CALLED total++; }
HOST void host_merged(void) { merged(); merged(); merged(); }

INLINE void overwritten(long x) { CALLED total = x; }
HOST void host_overwritten(long x) { overwritten(x); overwritten(x + 1); }

INLINE void kept(long x) { CALLED total = x; }
HOST void host_kept(long x) { if (x & 1) kept(x); else total = x; }

INLINE void chosen(long x) { CALLED total = x; }
HOST void host_chosen(long x) { if (x & 1) chosen(3); else total = 8; }

INLINE long common(long x) { CALLED return x * x; }
HOST long host_common(long x) { return common(x) + common(x); }

INLINE long selected(long x) { CALLED return x + 9; }
HOST long host_selected(long x, long y) { return x & 1 ? selected(y) : x; }

INLINE long masked(long x) { CALLED return x + 1; }
HOST long host_masked(long x, long y) { if (x & 1) y = masked(y); return y; }

INLINE long signed_only(long x) { CALLED return x - 1; }
HOST long host_signed_only(long x, long y) { if (x < 0) y = signed_only(y); return y; }

INLINE long needless(long x) { CALLED return x * 2; }
HOST long host_needless(long x) { return x ? needless(x) : 0; }

INLINE void either(long x) { CALLED effect(x); }
HOST void host_either(long x) { if (x & 1) either(1); else either(2); sink = 9; }

INLINE void left(long x) { CALLED effect(x); }
INLINE void right(long x) { CALLED effect(x); }
HOST void host_left_right(long x) { if (x & 1) left(x); else right(x); sink = 10; }

INLINE long sunk(long x) { CALLED return x * 77; }
HOST void host_sunk(long x) { long y = sunk(x); if (x & 1) effect(y); }

INLINE void skipped(long *p) { CALLED if (p) effect(*p); }
HOST void host_skipped(long x) { long *p = 0; if (x & 1) { other_effect(x); p = &total; } skipped(p); }

INLINE void joined(long x) { CALLED total = x; }
HOST void host_joined(long x) { if (x & 1) { effect(x); joined(x); } total = 0; }

INLINE void switched(long x) { CALLED effect(x); }
HOST void host_switched(long x) {
again:
  switched(x);
  switch (x++ % 6) {
  case 0: sink = 1; break;
  case 1: other_effect(1); goto again;
  case 2: effect(5); break;
  case 3: sink += 2; goto again;
  case 4: total = 9; break;
  }
}

HOST void host_lines(int n) {
  LINE effect(n);
  LINE sink = n;
  for (int i = 0; i < n; i++) {
    LINE cells[i] += i;
  }
}

HOST void host_unrolled_line(void) {
  for (int i = 0; i < 4; i++) {
    LINE sink = i;
  }
}

int main(int argc, char **argv) {
  const char *words[] = {"alpha.", "be.", "gamma."};
  for (int i = 0; i < 7; i++) nodes[i].next = &nodes[i + 1];
  for (volatile long round = 0; round < 10; round++) {
    long x = round;
    host_plain_call(x), host_plain_tail(x), host_plain_store(x), host_plain_twice(x), host_plain_branchy(x);
    sink = host_plain_pure(x) + host_own_scan(words, 2 + argc);
    host_own_wait(x), host_guarded_wait(x), host_polled();
    sink = host_own_last(nodes + argc) - host_first_last(nodes + argc);
    host_vectorised(63 + argc), host_unrolled_store(), host_unrolled_call(), host_unrolled_apart();
    host_summed(), host_summed_down(x + 5), host_summed_global(), host_cleared(cells), host_hoisted(x), host_merged();
    sink = host_common(x) + host_selected(x, argc) + host_masked(x, argc) + host_signed_only(x - 5, argc) + host_needless(x);
    host_overwritten(x), host_kept(x), host_chosen(x);
    host_either(x), host_left_right(x), host_sunk(x), host_skipped(x), host_joined(x), host_switched(x);
    host_lines(63 + argc), host_unrolled_line();
  }
}
