// Each fn_ function prints what a tracer should show for its call.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define SAY(name, ...) (printf("{\"func\":\"%s\",", name), printf(__VA_ARGS__), puts("}"))

enum method { GET = 1, POST, BROKEN = -7 };
static const char *method_name(enum method m) { return m == GET ? "GET" : m == POST ? "POST" : "BROKEN"; }

struct header { uint16_t len; unsigned urgent : 1; int skew : 5; uint64_t wide : 40; };
struct request {
	int id;
	const char *path;
	enum method method;
	struct header *hdr;
	char tag[4];
	short grid[2][2];
	union { float ratio; uint32_t raw; };
};
struct __attribute__((packed)) packed { char c; int64_t n; };

long served = 1000;
int table[4] = {10, 20, 30, 40};
struct { const char *name; int port; } config = {"primary", 8080};

KEEP int fn_handle(struct request *req, int retries) {
	if (!req) {
		SAY("fn_handle", "\"args\":{\"req\":null,\"retries\":%d},\"arg_status\":{\"req\":\"null pointer\"},\"ret\":-1", retries);
		return -1;
	}
	SAY("fn_handle", "\"args\":{\"req\":{\"id\":%d,\"path\":\"%s\",\"method\":\"%s\",\"hdr\":\"0x%lx\",\"tag\":\"%.4s\","
		"\"grid\":[[%d,%d],[%d,%d]],\"ratio\":%g,\"raw\":%u},\"retries\":%d},\"ret\":%d",
		req->id, req->path, method_name(req->method), (long)req->hdr, req->tag,
		req->grid[0][0], req->grid[0][1], req->grid[1][0], req->grid[1][1], req->ratio, req->raw, retries, -req->id);
	served++;
	return -req->id;
}

KEEP enum method fn_scalars(char c, bool b, enum method m, __int128 wide, void *p) {
	SAY("fn_scalars", "\"args\":{\"c\":\"%c\",\"b\":%s,\"m\":\"%s\",\"wide\":%lld%018lld,\"p\":\"0x%lx\"},\"ret\":\"POST\"", c, b ? "true" : "false",
		method_name(m), (long long)(wide / 1000000000000000000), -(long long)(wide % 1000000000000000000), (long)p);
	return POST;
}

KEEP const char *fn_fields(struct header h, struct packed p, struct header *hp) {
	SAY("fn_fields", "\"args\":{\"h\":{\"len\":%d,\"urgent\":%d,\"skew\":%d,\"wide\":%lu},\"p\":{\"c\":\"%c\",\"n\":%ld},"
		"\"hp\":{\"len\":%d,\"urgent\":%d,\"skew\":%d,\"wide\":%lu}},\"ret\":\"done\"",
		h.len, h.urgent, h.skew, (unsigned long)h.wide, p.c, p.n, hp->len, hp->urgent, hp->skew, (unsigned long)hp->wide);
	return "done";
}

KEEP void fn_text(const char *s) {
	SAY("fn_text", "\"args\":{\"s\":\"%.127s\"}%s", s, strlen(s) > 127 ? ",\"arg_status\":{\"s\":\"truncated\"}" : "");
}

// The optimiser changes n before the first instruction.
KEEP long fn_changes(long n, long m) {
	n += 5;
	SAY("fn_changes", "\"args\":{\"n\":%ld,\"m\":%ld},\"ret\":%ld", n - 5, m, n);
	return n;
}

// Callers may pass a static function's arguments in any way.
static __attribute__((noinline)) void copied(int unused, int constant, long kept) {
	SAY("copied", "\"args\":{\"constant\":%d,\"kept\":%ld}", constant, kept);
}

static inline __attribute__((always_inline)) void inlined(int n, const char *who) {
	SAY("inlined", "\"args\":{\"n\":%d,\"who\":\"%s\"}", n, who);
}

KEEP void chain(struct request *req, const char *buf, int size) {
	if (req && req->hdr)
		SAY("chain", "\"args\":{\"req->hdr->len\":%d,\"skew\":%d,\"served\":%ld,\"table[2]\":%d,\"config.name\":\"%s\",\"buf\":\"%.*s\"}",
			req->hdr->len, req->hdr->skew, served, table[2], config.name, size, buf);
	else
		SAY("chain", "\"args\":{\"req->hdr->len\":null,\"skew\":null,\"served\":%ld,\"table[2]\":%d,\"config.name\":\"%s\",\"buf\":\"%.*s\"},"
			"\"arg_status\":{\"req->hdr->len\":\"null pointer\",\"skew\":\"null pointer\"}", served, table[2], config.name, size, buf);
}

KEEP void locals(int count, const char *who) {
	long total = 0;
	for (int i = 0; i < count; i++) {
		char name[8];
		total += snprintf(name, sizeof name, "n%d", i);
		SAY("locals", "\"args\":{\"i\":%d,\"total\":%ld,\"name\":\"%s\"}", i, total, name); // LOCALS
	}
	inlined(count, who);
	STAP_PROBE4(values, mark, count, who, table[1], -42);
	SAY("values:mark", "\"args\":{\"arg1\":%d,\"arg2\":\"%s\",\"arg3\":%d,\"arg4\":-42}", count, who, table[1]);
	inlined(count, who);
}

// at_edge returns a copy of data whose last byte is the last that can be read.
static void *at_edge(const void *data, size_t size) {
	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(0, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(pages + page, page, PROT_NONE);
	return memcpy(pages + page - size, data, size);
}

struct small { int32_t n; };
KEEP void edge(const char *s, struct small *p) { SAY("edge", "\"args\":{\"s\":\"%s\",\"p\":{\"n\":%d}}", s, p->n); }

int main(int argc, char **argv) {
	static char long_text[5000];
	struct header hdr = {512, 1, -9, 0xfedcba9876};
	struct request requests[] = {
		{7, "/api/users/by-name/alice", GET, &hdr, "abcd", {{1, -2}, {3, 4}}, {.ratio = 0.25f}},
		{3, "/api/x", POST, 0, "z", {{0}}, {0}},
		{9, "/index.html", BROKEN, 0, "", {{0}}, {0}},
	};
	for (int i = 0; i < 4; i++) {
		fn_handle(i < 3 ? &requests[i] : 0, i - 1);
		chain(i < 3 ? &requests[i] : 0, "abcdef", i);
	}
	fn_scalars('x', argc, BROKEN, -((__int128)argc << 100), argv);
	fn_fields(hdr, (struct packed){'p', -argc}, &hdr);
	for (int size = 0; size < 4; size++)
		fn_text(memset(long_text, 'a', (int[]){0, 127, 128, 4090}[size]));
	fn_changes(argc, 2);
	copied(argc, 3, argc + 40);
	copied(argc + 1, 3, argc + 50);
	locals(argc + 2, argv[0]);
	for (int i = 0; i < 8; i++)
		edge(at_edge("the very last bytes" + i, 20 - i), at_edge(&(struct small){0x11223344 + i}, 4));
	return 0;
}
