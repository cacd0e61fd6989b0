// Built twice, with NAME as "one" and as "two". It needs no relocation and no other library.
#define JOIN(a, b) a##_##b
#define NAMED(a, b) JOIN(a, b)

static volatile int total = BASE;

__attribute__((noipa)) static int NAMED(leaf, NAME)(int n) { return total += n; }

static inline __attribute__((always_inline)) int NAMED(middle, NAME)(int n) { return NAMED(leaf, NAME)(n); }

int entry(int n) { return NAMED(middle, NAME)(n); }
