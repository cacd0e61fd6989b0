#include "shapes.h"

struct hidden { long secret; };
int shared_total = 3;

__attribute__((noinline)) int other(struct hidden *h, int n) { return area(n, shared_total++) + (int)h->secret; }
