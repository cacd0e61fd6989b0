// Calls leaf by paths that a walk along frame pointers gets wrong. Each argument names one.
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

// Counting after a call keeps it from becoming a jump.
static volatile int calls;

FUNCTION void leaf(void) { calls++; }

FUNCTION void allocates(int bytes) {
	// The kernel's copy would stop at a page that was never touched.
	char *room = memset(alloca(bytes), 1, bytes);
	__asm__ volatile("" : : "r"(room) : "memory");
	leaf();
	calls++;
}

FUNCTION void *in_thread(void *unused) {
	leaf();
	return unused;
}

FUNCTION void on_signal(int number) {
	leaf();
	calls += number;
}

FUNCTION void raises(void) {
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	calls++;
}

// The second library is usually given the addresses of the first.
FUNCTION void loads(const char *path, const char *name) {
	void *library = dlopen(path, RTLD_NOW);
	if (!library) {
		exit(2);
	}
	((void (*)(void (*)(void)))dlsym(library, name))(leaf);
	dlclose(library);
}

static inline __attribute__((always_inline)) void folded(void) {
	leaf();
	calls++;
}

FUNCTION void holds_copy(void) {
	calls++;
	folded();
}

FUNCTION void descends(int levels) {
	char kilobyte[1000];
	memset(kilobyte, levels, sizeof kilobyte);
	__asm__ volatile("" : : "r"(kilobyte) : "memory");
	if (levels > 1) {
		descends(levels - 1);
	} else {
		leaf();
	}
	calls++;
}

extern char **environ;

// On an early arm64 processor, the kernel can copy only those pages of a child that it has used since the fork.
FUNCTION void read_stack(void) {
	for (volatile char *at = __builtin_frame_address(0); at < (char *)environ + 256; at += 64) {
		(void)*at;
	}
}

FUNCTION void forks(void) {
	if (fork() == 0) {
		read_stack();
		leaf();
		_exit(0);
	}
	wait(NULL);
}

int main(int count, char **words) {
	for (int i = 1; i < count; i++) {
		if (!strcmp(words[i], "alloca")) {
			allocates(5000);
		} else if (!strcmp(words[i], "thread")) {
			pthread_t thread;
			pthread_create(&thread, NULL, in_thread, NULL);
			pthread_join(thread, NULL);
		} else if (!strcmp(words[i], "signal")) {
			raises();
		} else if (!strcmp(words[i], "dlopen")) {
			loads("./libfirst.so", "first");
			loads("./libsecond.so", "second");
		} else if (!strcmp(words[i], "inline")) {
			holds_copy();
		} else if (!strcmp(words[i], "fork")) {
			forks();
		} else if (!strcmp(words[i], "wait")) {
			puts("waiting");
			fflush(stdout);
			getchar();
		} else {
			descends(atoi(words[i]));
		}
	}
	return 0;
}
