#include <stdint.h>

enum method { GET = 1, POST };
struct header { uint16_t len; unsigned urgent : 1, hops : 4; };
struct request { int id; const char *path; enum method method; struct header *hdr; };
typedef const char *text;

long served;

__attribute__((noipa)) int handle(struct request *req, int retries, double weight) {
	served += retries;
	return req->id + weight;
}

__attribute__((noipa)) int crowded(struct { text a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x; } *many, text last, int n) {
	return many->a[0] + last[0] + n;
}

int main(void) { return 0; }
