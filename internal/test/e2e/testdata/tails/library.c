// The far end of tail jumps through the PLT.
static volatile long sink;

static long plain(long n) { return sink = n + 300; }
static long fast(long n) { return sink = n + 400; }
static long (*choose(void))(long) { return sink ? plain : fast; }

long chosen(long) __attribute__((ifunc("choose")));
__attribute__((noipa)) long helper(long n) { return sink = n + 500; }
long remote(long n) { return helper(n); }
