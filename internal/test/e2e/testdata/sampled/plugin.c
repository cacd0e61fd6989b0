// A library with one function, called NAME, that calls back.
static volatile int calls;

void NAME(void (*callback)(void)) {
	callback();
	calls++;
}
