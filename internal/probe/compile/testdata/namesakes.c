// Functions with the names of the C library's. Only some builds make them replacements.
#ifdef WRAPS
void *dlsym(void *handle, const char *symbol);
long read(int fd, void *buf, unsigned long count) {
	long (*original)(int, void *, unsigned long) = dlsym((void *)-1, "read");
	return original(fd, buf, count);
}
#else
long read(const char *title) { return title[0]; }
#endif

static char heap[4096];
void *malloc(unsigned long bytes) { return heap + bytes; }
void *quick_alloc(unsigned long bytes) __attribute__((alias("malloc")));
#ifndef NO_FREE
void free(void *block) { *(char *)block = 0; }
#endif

char *getenv(const char *variable) { return heap + variable[0]; }

int main(void) { return 0; }
