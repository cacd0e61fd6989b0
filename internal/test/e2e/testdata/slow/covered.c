// A call leaves by longjmp at once. Then main waits under a large buffer, which covers the call's frame unwritten.
#include <setjmp.h>
#include <unistd.h>

static jmp_buf cancelled;

__attribute__((noipa)) int handle(int cancel) {
	if (cancel)
		longjmp(cancelled, 1);
	return 0;
}

__attribute__((noipa)) int serve(void) {
	volatile char room[16 << 10];
	room[0] = 1;
	return handle(1) + room[0];
}

__attribute__((noipa)) int await_request(void) {
	volatile char buffer[64 << 10];
	buffer[0] = 0;
	return usleep(1000 * 1000) + buffer[0];
}

int main(void) {
	usleep(1); // the loader binds it now, and not over the frame
	if (setjmp(cancelled))
		return await_request();
	return serve();
}
