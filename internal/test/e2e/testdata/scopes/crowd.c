// A process whose threads each call tick a known number of times, once a line of input has come.
//
//   crowd N        the main thread makes N calls, "pool-1" 2N, "7-pool" 4N, a thread that "pool-1" starts 8N,
//                  and a child named "a-name-that-is-too-long" 16N
//   crowd N LIB    loads LIB only then, and calls its tick N times
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void tick(void);

static int unit;
static pthread_barrier_t named, go;

static void ticks(int units) {
	for (int i = 0; i < units * unit; i++)
		tick();
}

static void *late(void *unused) {
	prctl(PR_SET_NAME, "late");
	ticks(8);
	return unused;
}

static void *first(void *tid) {
	prctl(PR_SET_NAME, "pool-1");
	*(long *)tid = syscall(SYS_gettid);
	pthread_barrier_wait(&named);
	pthread_barrier_wait(&go);
	pthread_t thread;
	pthread_create(&thread, NULL, late, NULL);
	pthread_join(thread, NULL);
	ticks(2);
	return NULL;
}

static void *second(void *unused) {
	prctl(PR_SET_NAME, "7-pool");
	pthread_barrier_wait(&named);
	pthread_barrier_wait(&go);
	ticks(4);
	return unused;
}

static int load(const char *name) {
	void *library = dlopen(name, RTLD_NOW);
	if (library == NULL) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	void (*own_tick)(void) = dlsym(library, "tick");
	for (int i = 0; i < unit; i++)
		own_tick();
	_exit(0);
}

int main(int argc, char **argv) {
	unit = atoi(argv[1]);
	long tid;
	pthread_t threads[2];
	pthread_barrier_init(&named, NULL, 3);
	pthread_barrier_init(&go, NULL, 3);
	pthread_create(&threads[0], NULL, first, &tid);
	pthread_create(&threads[1], NULL, second, NULL);
	pthread_barrier_wait(&named);
	printf("%ld ready\n", tid);
	fflush(stdout);
	getchar();
	if (argc > 2)
		return load(argv[2]);

	pthread_barrier_wait(&go);
	ticks(1);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "a-name-that-is-too-long");
		ticks(16);
		_exit(0);
	}
	wait(NULL);
	return 0;
}
