// handle is called twice. Each of its callees is also called from main, outside it.
#include <unistd.h>

#define FUNCTION __attribute__((noinline, noipa))

static volatile int sink;

FUNCTION void deepest(void) { sink++; }
FUNCTION void token(void) { deepest(); sink++; }
FUNCTION void parse(void) { token(); token(); sink++; }
FUNCTION void reply(void) { sink += getppid(); }
FUNCTION void hook(void) { sink++; }

void (*volatile on_request)(void) = hook;

FUNCTION void handle(int id) {
	sink += id;
	parse();
	on_request();
	reply(); // a tail call
}

int main(void) {
	for (int id = 1; id <= 2; id++) {
		parse();
		handle(id);
		reply();
	}
	return 0;
}
