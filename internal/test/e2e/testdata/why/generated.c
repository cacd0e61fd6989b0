// handle spends its time in code that the program generates, and names in a perf map as a JIT compiler does.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// dec %rdi; jnz back to it; ret
static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};

__attribute__((noipa)) void handle(void (*generated)(long)) {
	clock_t start = clock();
	while (clock() - start < CLOCKS_PER_SEC / 5) generated(1000000);
}

int main(void) {
	void *code = mmap(NULL, sizeof count_down, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "wx");
	if (code == MAP_FAILED || !map) return 1;
	memcpy(code, count_down, sizeof count_down);
	fprintf(map, "%lx %zx count_down\n", (unsigned long)code, sizeof count_down);
	fclose(map);
	printf("%s", path);
	fflush(stdout);
	handle(code);
}
