// Leaves calls of handle by exceptions. For each it prints the kind, and the least and the most that it can have lasted.
#include <cstdio>
#include <ctime>
#include <locale>
#include <stdexcept>
#include <vector>

#define APART extern "C" __attribute__((noinline))

enum Kind { Own, Below, Checked, Second, Rethrown, Deep, Unseen, Kinds };

static long entered, thrown, left;

static long now() {
	timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

APART void nap() {
	timespec t = {0, 20000000};
	nanosleep(&t, nullptr);
}

static void work() {
	nap();
	thrown = now();
}

APART void fail(int kind) {
	if (kind >= 0) throw kind;
}

APART void failDeep(int kind) {
	volatile char room[8192];
	room[0] = kind;
	fail(room[0]);
	room[1] = 0;
}

APART void failAndRecover(int kind) {
	try {
		fail(kind);
	} catch (int) {
		if (kind == Rethrown) {
			work();
			throw;
		}
	}
}

// The C++ library throws this one by itself.
APART void failInLibrary() { std::locale unknown("no such locale"); }

static std::vector<int> none;

// It has nothing to clean up, so the exception runs none of its code.
APART int handle(int kind) {
	entered = now();
	if (kind == Second || kind == Rethrown) failAndRecover(kind);
	work();
	if (kind == Own) throw kind;
	if (kind == Checked) return none.at(kind);
	fail(kind);
	return 1;
}

struct Worker {
	~Worker() { work(); }
};

APART int handle_tidily(int kind) {
	entered = now();
	Worker worker;
	if (kind == Deep) failDeep(kind);
	failInLibrary();
	return 1;
}

// Its time belongs to the caller, although it comes before the catch.
struct Lingerer {
	~Lingerer() {
		left = now();
		for (int i = 0; i < 8; i++) nap();
	}
};

int main() {
	for (volatile int kind = 0; kind < Kinds; kind = kind + 1) {
		long before = now();
		try {
			Lingerer lingerer;
			kind < Deep ? handle(kind) : handle_tidily(kind);
		} catch (...) {
		}
		printf("%d %ld %ld\n", kind, thrown - entered, left - before);
	}
}
