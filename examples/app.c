// A program to try the manual's commands on. It answers a few requests, each a sum to work out.
//
//     cc -O2 -g -fno-inline -fno-ipa-sra -fno-ipa-cp examples/app.c -o app
//     ./app            # three requests
//     ./app forever    # until it is stopped
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum method { GET, POST };

struct request {
	int id;
	const char *path;
	enum method method;
};

long work(long n, const char *s) {
	usleep(100 * n);
	return n + strlen(s);
}

long eval_add(long a, long b) { return work(a, "add") > 0 ? a + b : 0; }

long parse_number(const char **text) {
	long n = 0;
	while (**text >= '0' && **text <= '9') n = 10 * n + *(*text)++ - '0';
	return n;
}

long parse_sum(const char *text) {
	long sum = parse_number(&text);
	while (*text++ == '+') sum = eval_add(sum, parse_number(&text));
	return sum;
}

int handle(const struct request *req, int retries) {
	if (strncmp(req->path, "/sum/", 5) != 0) return -2;
	char *copy = strdup(req->path + 5);
	long sum = parse_sum(copy);
	// Line 42 is where the manual looks at a local.
	free(copy);
	return retries > 0 ? sum : -1;
}

int main(int argc, char **argv) {
	(void)argv;
	int id = 0, failures = 0;
	do {
		failures += handle(&(struct request){++id, "/sum/1+2", GET}, 3) < 0;
		failures += handle(&(struct request){++id, "/sum/7+8+9", POST}, 3) < 0;
		failures += handle(&(struct request){++id, "/index", GET}, 1) < 0;
	} while (argc > 1 && usleep(100000) == 0);
	return failures != 1;
}
