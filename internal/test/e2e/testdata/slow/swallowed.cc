// Leaves handle by an exception that starts and stops in the C++ library, and later throws from deeper in the stack.
// It prints the most that the call can have lasted.
#include <chrono>
#include <cstdio>
#include <locale>
#include <ostream>
#include <thread>

#define APART extern "C" __attribute__((noinline))

APART void failInLibrary() { std::locale unknown("no such locale"); }

APART int handle() {
	failInLibrary();
	return 1;
}

struct Sink : std::streambuf {
	int overflow(int c) override { return handle() + c; }
};

APART void fail() { throw 1; }

APART void failBelow(long before) {
	volatile char room[1000];
	for (volatile char &c : room) c = 0;
	printf("%ld\n", std::chrono::steady_clock::now().time_since_epoch().count() - before);
	std::this_thread::sleep_for(std::chrono::milliseconds(100));
	fail();
	room[0] = 1;
}

int main() {
	Sink sink;
	std::ostream out(&sink);
	long before = std::chrono::steady_clock::now().time_since_epoch().count();
	out.put('x');
	try {
		failBelow(before);
	} catch (int) {
	}
}
