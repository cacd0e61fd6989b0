// Calls whose values are not where a plain reading of the types would put them.
#define KEEP __attribute__((noinline))
volatile long sink;

struct pair { long used, unused; };
struct triple { long a, b, c; };
struct __attribute__((packed)) straddling { char c; long n : 60; };
struct padded { float f; int : 8; };
union either { struct { char *text; }; long n; };

static void ignore(long *p) {}
void (*volatile escape)(long *) = ignore;

KEEP __attribute__((ms_abi)) void fn_windows(int a, int b) { sink = a * b; }
KEEP void fn_half(struct pair p) { sink = p.used; }
KEEP void fn_straddling(struct straddling s, int last) { sink = s.c + s.n + last; }
KEEP void fn_padded(struct padded p, int last) { sink = p.f + last; }
KEEP void fn_either(union either e) { sink = e.n; }
static KEEP void fn_second(struct pair p) { sink = p.unused; }
static KEEP void fn_promoted(const long *p, long last) { sink = *p; escape(&last); }
static KEEP struct triple fn_triple(long n) { return (struct triple){n, sink, sink}; }

int main(int argc, char **argv) {
	fn_windows(1, 2);
	fn_half((struct pair){3, 4});
	fn_second((struct pair){argc + 10, argc + 11});
	long promoted = argc + 20;
	fn_promoted(&promoted, argc + 21);
	fn_straddling((struct straddling){'a', -7}, 8);
	fn_padded((struct padded){1.5}, 9);
	fn_either((union either){.n = 0x500000});
	struct triple t = fn_triple(argc);
	sink = t.a + t.b + t.c;
}
