// Each part makes spans or enclosed calls in numbers that spans_test.go knows.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static volatile long sink;
static jmp_buf handler;

TRACED void leaf(long n) { sink += n; }

// deep reaches leaf further down the stack than a call of parse ever was.
TRACED void deep(long n) {
	volatile char room[512];
	room[0] = n;
	leaf(n);
	sink += room[0];
}

// parse makes a call of leaf and an allocation at each level, then returns by a tail call or fails.
TRACED void parse(long levels, int fails) {
	void *volatile block = malloc(1);
	free(block);
	leaf(1);
	if (levels > 1) parse(levels - 1, fails);
	if (fails) longjmp(handler, 1);
	leaf(1);
}

static void enclosed(void) {
	for (volatile int i = 0; i < 10; i++) {
		if (!setjmp(handler)) parse(3, i % 2);
		deep(0);
		void *volatile block = malloc(2);
		free(block);
	}
}

TRACED void begin(long id) { sink += id; }
TRACED void end(long id) { sink -= id; }

TRACED void query(long id) {
	begin(id);
	leaf(2);
	if (id % 4 == 0) longjmp(handler, 1);
	begin(-id);
	end(-id);
	end(id);
	sink++;
}

static void queries(void) {
	end(0);
	static long id;
	setjmp(handler);
	deep(0);
	while (id < 10) query(++id);
	begin(99);
}

// walk passes its second marked line only at even levels.
TRACED void walk(long level) {
	sink += level; // line 65
	if (level > 0) walk(level - 1);
	if (level % 2) return;
	leaf(3); // line 68
	sink++;
}

struct request {
	long padding, id;
};

enum { requests = 20 };
static struct request queue[requests + 1];

TRACED void enqueue(struct request *req) { sink += req->id; }
TRACED long finish(struct request *req) { return req->id * 10; }

// ticket returns by a tail call.
TRACED long issue(long n) { return n + 100; }
TRACED long ticket(long n) { return issue(n); }
TRACED void redeem(int number) { sink += number; }

// The worker finishes all but the first request, in reverse, and one that was never queued.
static void *worker(void *unused) {
	for (int i = requests; i > 0; i--) sink += finish(&queue[i]);
	for (int i = 0; i < 5; i++) redeem(100 + i);
	return unused;
}

static void handOver(void) {
	for (int i = 0; i <= requests; i++) queue[i].id = i;
	for (int i = 0; i < requests; i++) enqueue(&queue[i]);
	for (int i = 0; i < 5; i++) sink += ticket(i);
	usleep(20000);
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
}

int main(void) {
	enclosed();
	walk(4);
	handOver();
	queries();
	return 0;
}
