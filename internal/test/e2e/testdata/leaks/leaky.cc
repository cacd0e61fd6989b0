// Leaks known amounts through each form of new, and frees through each form of delete.
#include <cstdint>
#include <new>

#define NAMED extern "C" __attribute__((noinline, noclone))

static void *volatile sink;
static volatile std::size_t huge = SIZE_MAX / 2 - 4096;
constexpr std::align_val_t line{64};

NAMED void leak_new() {
	sink = operator new(1);
	sink = operator new[](2);
	sink = operator new(4, std::nothrow);
	sink = operator new[](8, std::nothrow);
}

NAMED void leak_aligned_new() {
	sink = operator new(64, line);
	sink = operator new[](128, line);
	sink = operator new(256, line, std::nothrow);
	sink = operator new[](512, line, std::nothrow);
}

NAMED void tidy() {
	operator delete(sink = operator new(9));
	operator delete[](sink = operator new[](9));
	operator delete(sink = operator new(9), 9);
	operator delete[](sink = operator new[](9), 9);
	operator delete(sink = operator new(9), std::nothrow);
	operator delete[](sink = operator new[](9), std::nothrow);
	operator delete(sink = operator new(64, line), line);
	operator delete[](sink = operator new[](64, line), line);
	operator delete(sink = operator new(64, line), 64, line);
	operator delete[](sink = operator new[](64, line), 64, line);
	operator delete(sink = operator new(64, line), line, std::nothrow);
	operator delete[](sink = operator new[](64, line), line, std::nothrow);
}

// Its frame is deep, so that its call seems to lie inside the new that threw.
NAMED void leak_after_throw() {
	volatile char deep[512] = {};
	sink = operator new(31 + deep[0]);
}

int main() {
	leak_new();
	leak_aligned_new();
	tidy();
	try {
		sink = operator new(huge);
	} catch (const std::bad_alloc &) {
		leak_after_throw();
	}
}
