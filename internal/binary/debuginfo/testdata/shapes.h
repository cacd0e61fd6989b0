#include <stdio.h>

struct hidden;
int other(struct hidden *h, int n);

#ifdef __cplusplus
namespace geo {
#endif
static inline __attribute__((always_inline)) int area(int w, int h) {
	printf("%d by %d\n", w, h); // PRINT
	return w * h;
}
#ifdef __cplusplus
}
using geo::area;
#endif
