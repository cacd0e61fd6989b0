// Functions that leave something behind. After each call the program prints what it finds, as "function value".
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define API __attribute__((noinline))
#else
#define API __attribute__((noipa))
#endif

// Keeps the compiler from dropping arguments.
#define USE(a, b) __asm__ volatile("" ::"r"(a), "r"(b) : "memory")

struct result {
	int id;
	const char *name;
};

struct large {
	long a, b, c, d;
};

int parsed;
static jmp_buf escape;

API void busy(void) { __asm__ volatile("" ::: "memory"); }

// The call to busy makes the compiler move the pointers out of their registers.
API int parse(int id, char *text, struct result *result) {
	busy();
	result->id = id;
	result->name = id % 2 ? "odd" : "even";
	parsed++;
	busy();
	return id < 0 ? -1 : sprintf(text, "item %d", id);
}

API void leaf(int n, long *out) { *out = n * 3L; }

API void seventh(long a, long b, long c, long d, long e, long f, long g, long h, long *out) {
	busy();
	*out = a + b + c + d + e + f + g + h;
	busy();
}

API void inner(long *scratch, long n, long *out) {
	busy();
	*scratch = -n;
	*out = n + 100;
	busy();
}

API void outer(long *out, long n) {
	static long scratch;
	inner(&scratch, n, out);
}

API void nested(int depth, long *out) {
	long below = 0;
	if (depth > 0) {
		nested(depth - 1, &below);
		printf("nested %ld\n", below);
	}
	*out = below * 10 + depth + 1;
}

API void leaps(int jumps, long *out) {
	*out = jumps ? -1 : 77;
	if (jumps)
		longjmp(escape, 1);
	busy();
}

API struct large make(long n) {
	busy();
	return (struct large){n, n + 1, n + 2, n + 3};
}

API int fill(unsigned char *data, int size) {
	busy();
	for (int i = 0; i < size; i++)
		data[i] = i * 7 + size;
	busy();
	return size;
}

API void consume(const unsigned char *data, int size) { USE(data, size); }

API void edge(char *text, long *nowhere) {
	USE(text, nowhere);
	busy();
	if (text)
		strcpy(text, "end");
	busy();
}

API void threaded(long n, long *out) {
	busy();
	*out = n * n;
	busy();
}

static void *work(void *first) {
	for (long n = (long)first, out; n < (long)first + 50; n++)
		threaded(n, &out);
	return NULL;
}

static void print_hex(const char *function, const unsigned char *data, int size) {
	printf("%s ", function);
	for (int i = 0; i < size; i++)
		printf("%02x", data[i]);
	printf("\n");
}

static void use_libc(void) {
	int ends[2];
	char text[16] = "stale contents";
	if (pipe(ends) != 0 || write(ends[1], "fresh", 5) != 5 || read(ends[0], text, sizeof text) != 5)
		exit(1);
	if (read(-1, text, sizeof text) < 0)
		printf("read %s\n", strerrorname_np(errno));
	if (access("/no/such/file", F_OK) < 0)
		printf("access %s\n", strerrorname_np(errno));
	if (access("/dev/null/file", F_OK) < 0)
		printf("access %s\n", strerrorname_np(errno));
	if (access("/", F_OK) != 0)
		exit(1);
}

int main(void) {
	for (int id = 2; id >= -1; id--) {
		char text[32] = "old contents";
		struct result result = {99, "old"};
		int length = parse(id, text, &result);
		printf("parse %d %s %d %s\n", result.id, result.name, parsed, length < 0 ? "-" : text);
	}

	long out = 0, other = 0;
	leaf(5, &out);
	printf("leaf %ld\n", out);
	seventh(1, 2, 3, 4, 5, 6, 7, 8, &out);
	printf("seventh %ld\n", out);
	outer(&out, 4);
	printf("inner %ld\nouter %ld\n", out, out);
	nested(3, &out);
	printf("nested %ld\n", out);
	if (!setjmp(escape))
		leaps(1, &other);
	leaps(0, &out);
	printf("leaps %ld\n", out);
	struct large large = make(40);
	printf("make %ld %ld %ld %ld\n", large.a, large.b, large.c, large.d);

	static unsigned char data[16384];
	const int sizes[] = {200, 512, 513, 3000, sizeof data};
	for (int i = 0; i < 5; i++) {
		print_hex("fill", data, fill(data, sizes[i]));
		consume(data, sizes[i]);
		print_hex("consume", data, sizes[i]);
	}

	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(pages + page, page, PROT_NONE);
	edge(pages + page - 4, (long *)(pages + page));
	edge(NULL, NULL);

	pthread_t threads[4];
	for (long i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, work, (void *)(i * 1000));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	use_libc();
	return 0;
}
