// The stack is unwound from the middle of a leaf function, which calls nothing. Every variant prints "7 1".
#include <csignal>
#include <cstdio>
#include <pthread.h>

static volatile int entered, noted;

extern "C" __attribute__((noipa)) int note() { return noted = 1; }

// It spins for as long as *p is 0.
extern "C" __attribute__((noipa)) int leaf(volatile int *p) {
	entered = 1;
	while (*p == 0) {
	}
	return *p;
}

struct Cleanup {
	~Cleanup() { note(); }
};

static void *run(void *p) {
	Cleanup cleanup;
#ifdef CANCEL
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
#endif
	leaf(static_cast<int *>(p));
	return nullptr;
}

int main() {
	static int value;
	try {
#if defined THROW
		signal(SIGSEGV, [](int) { throw 7; });
		run(nullptr);
#elif defined CANCEL
		pthread_t thread;
		pthread_create(&thread, nullptr, run, &value);
		while (!entered) {
		}
		pthread_cancel(thread);
		pthread_join(thread, nullptr);
#else
		value = 1;
		run(&value);
#endif
		throw 7;
	} catch (int caught) {
		printf("%d %d\n", caught, noted);
	}
}
