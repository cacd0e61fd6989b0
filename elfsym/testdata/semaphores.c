// USDT probes whose semaphores lie in the file's data, in its zeroed memory, and where none can be.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

volatile unsigned short shop_data_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_zeroed_semaphore;
const unsigned short shop_constant_semaphore = 1;

#ifdef PADDED // keeps the semaphore off RELRO's page
__attribute__((used, retain)) char padding[1 << 17] = {1};
#endif

int main(void) {
	DTRACE_PROBE(shop, constant);
	DTRACE_PROBE(shop, data);
	DTRACE_PROBE(shop, zeroed);
}
