// Functions that end in a call of themselves. Through another name the compiler cannot make that a loop, so it takes
// the frame down and jumps to the start, as it does for sqlite3WhereSplit in Debian's libsqlite3.
#include <stdio.h>

static long calls;

long split(long depth, long sum);
long split_again(long depth, long sum) __asm__("split");
long padded(long depth, long sum);
long padded_again(long depth, long sum) __asm__("padded");

__attribute__((noipa)) static long note(long n) { return calls++, n; }

__attribute__((noipa)) long split(long depth, long sum) {
	sum += note(depth);
	if (depth == 0) return sum;
	return split_again(depth - 1, sum);
}

// With a frame pointer, the epilogue on x86 is leave.
__attribute__((noipa, optimize("no-omit-frame-pointer"))) long padded(long depth, long sum) {
	volatile long room[8];
	room[0] = depth, room[1] = sum;
	room[1] += note(depth);
	if (room[0] == 0) return room[1];
	return padded_again(room[0] - 1, room[1]);
}

// The kernel follows only 64 nested returns.
#define DEPTH 99

int main(void) {
	long result = split(DEPTH, 0);
	for (; calls > 0; calls--) printf("split %ld\n", result);
	result = padded(DEPTH, 1);
	for (; calls > 0; calls--) printf("padded %ld\n", result);
	return 0;
}
