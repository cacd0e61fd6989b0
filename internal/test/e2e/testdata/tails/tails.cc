// Functions that end in tail jumps of every kind. The program prints each result that it gets, as "name result".
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <ucontext.h>

#define API extern "C" __attribute__((noipa))

volatile long sink;

API long leaf(long n) { return sink = n * 10; }
API long direct(long n) { return leaf(n + 1); }
API long chain(long n) { return direct(n + 1); }
API long sometimes(long n) { return n & 1 ? leaf(n) : -n; }

API long pong(long n);
API long ping(long n) { return n == 0 ? 100 : pong(n - 1); }
API long pong(long n) { return n == 0 ? 200 : ping(n - 1); }

// Nothing in the file says where this one goes.
API long unknown(long (*callback)(long), long n) { return callback(n); }
API long stranger(long n) { return sink = n + 7; }

API long thrower(long n) {
	if (n & 1) throw n;
	return n;
}
API long risky(long n) { return thrower(n); }
API long handled(long n) { return thrower(n + 2); }

static jmp_buf escape;
API long jumper(long n) {
	if (n & 1) longjmp(escape, 1);
	return n;
}
API long leaps(long n) { return jumper(n); }

static ucontext_t main_context, other_context;
API long pauses(long n) {
	swapcontext(&other_context, &main_context);
	return sink = n + 1000;
}
API long resumes(long n) { return pauses(n); }
API long outer(long n) { return resumes(n); }

API const char *word(long n) { return n & 1 ? "odd" : "even"; }
API const char *names(long n) { return word(n + 1); }

// These are in the library, where `chosen` is an IFUNC.
extern "C" long remote(long), chosen(long);
API long abroad(long n) { return remote(n); }
API long resolved(long n) { return chosen(n); }

#define SHOW(name, ...) printf(#name " %ld\n", name(__VA_ARGS__))

static void coroutine() { SHOW(outer, 5); }

int main() {
	for (volatile long n = 0; n < 4; n = n + 1) {
		SHOW(direct, n);
		leaf(n); // at the same stack position, and no return of anything else
		SHOW(chain, n);
		SHOW(sometimes, n);
		SHOW(ping, n);
		unknown(stranger, n);
		printf("names \"%s\"\n", names(n));
		SHOW(abroad, n);
		SHOW(resolved, n);
		try {
			SHOW(risky, n);
		} catch (long) {
			thrower(0); // returns where the thrown call would have
		}
		// One call site, so that a direct call of the callee has the return address of the one that was thrown.
		static long (*volatile handlers[])(long) = {handled, thrower};
		for (volatile int i = 0; i < 2; i = i + 1) try {
			handlers[i](1 - i);
		} catch (long) {
		}
		if (setjmp(escape) == 0) SHOW(leaps, n);
		else jumper(0);
	}
	static char stack[1 << 16];
	getcontext(&other_context);
	other_context.uc_stack = {stack, 0, sizeof stack};
	other_context.uc_link = &main_context;
	makecontext(&other_context, coroutine, 0);
	swapcontext(&main_context, &other_context);
	SHOW(direct, 50); // while the coroutine is inside its chain
	swapcontext(&main_context, &other_context);
}
