// Fires shop:sale ten times from two sites, but only while its semaphore is set.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

unsigned short shop_sale_semaphore __attribute__((section(".probes")));
unsigned short shop_close_semaphore __attribute__((section(".probes")));
#define ENABLED (*(volatile unsigned short *)&shop_sale_semaphore)

int main(int argc, char **argv) {
	for (volatile int i = 0; i < 9; i++)
		if (ENABLED) STAP_PROBE2(shop, sale, i, 42);
	if (ENABLED) STAP_PROBE2(shop, sale, argc, 43);
	STAP_PROBE(shop, close);
	return 0;
}
