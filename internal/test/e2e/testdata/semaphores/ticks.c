// A program, or with -DLIBRARY or -DPLUGIN a library, with USDT probes behind semaphores.
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE(name) __attribute__((visibility("hidden"))) volatile unsigned short clock_##name##_semaphore
#define IN_FILE __attribute__((section(".probes")))
#define FIRE(name) \
	if (clock_##name##_semaphore) \
	DTRACE_PROBE(clock, name)

#ifdef PLUGIN
SEMAPHORE(plugin) IN_FILE;
__attribute__((constructor)) static void loaded(void) { FIRE(plugin); }
#elif defined LIBRARY
SEMAPHORE(library) IN_FILE;
__attribute__((constructor)) void library_tick(void) { FIRE(library); }
#else
SEMAPHORE(tick) IN_FILE;
SEMAPHORE(zeroed);
void library_tick(void);

static void tick(int signal) {
	(void)signal;
	FIRE(tick);
	FIRE(zeroed);
	library_tick();
}

static void *load_plugin(void *unused) {
	for (int i = 0; i < 2; i++)
		dlclose(dlopen("libplugin.so", RTLD_NOW));
	return unused;
}

// One round ticks three times: in a signal handler, a forked child, and a child that runs the program anew.
static void one_round(char *program) {
	raise(SIGUSR1);
	if (fork() == 0) {
		tick(0);
		_exit(0);
	}
	wait(NULL);
	if (fork() == 0)
		execl(program, program, "once", NULL);
	wait(NULL);
}

int main(int argc, char **argv) {
	signal(SIGUSR1, tick);
	if (argc == 1) {
		one_round(argv[0]);
	} else if (strcmp(argv[1], "once") == 0) {
		tick(0);
		pthread_t thread;
		pthread_create(&thread, NULL, load_plugin, NULL);
		pthread_join(thread, NULL);
	} else {
		setlinebuf(stdout);
		puts("ready");
		char line[16];
		for (int round = 1; fgets(line, sizeof line, stdin); round++) {
			one_round(argv[0]);
			printf("%s in round %d\ndone %d\n", clock_tick_semaphore ? "raised" : "lowered", round, round);
		}
	}
}
#endif
