// Processes that call tick a known number of times. The first argument picks what they do.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void tick(void);

static void *ten_ticks(void *unused) {
	for (int i = 0; i < 10; i++) tick();
	return unused;
}

static void say(const char *line) {
	puts(line);
	fflush(stdout);
}

static void await_end_of_input(void) {
	char byte;
	while (read(0, &byte, 1) > 0) {}
}

static void await_children(void) {
	while (wait(NULL) > 0) {}
}

// For each line of input, says whether its own copy of tick has a breakpoint in it.
static void bystand(void) {
	char original[16], line[16];
	memcpy(original, (void *)tick, sizeof original);
	say("ready");
	while (fgets(line, sizeof line, stdin)) say(memcmp(original, (void *)tick, sizeof original) ? "patched" : "clean");
}

// Three generations are there from the start. Later each ticks in itself, in a new thread and in a new child.
static void generations(void) {
	if (fork() == 0 && fork() == 0) say("ready");
	await_end_of_input();
	ten_ticks(NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, ten_ticks, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) ten_ticks(NULL);
	await_children();
}

// The daemon ticks only once its input ends.
static int daemonise(void) {
	if (fork() != 0) return 7;
	setsid();
	if (fork() != 0) return 0;
	await_end_of_input();
	ten_ticks(NULL);
	printf("parent %d\n", getppid());
	return 0;
}

#ifdef STARTS_PROGRAMS
// Ticks, and has a child run a program that ticks too.
static void start(const char *program, const char *mode) {
	ten_ticks(NULL);
#ifdef SETEUID
	if (seteuid(65534) != 0) abort();
#endif
	if (fork() == 0) {
		execl(program, program, mode, NULL);
		abort();
	}
	await_children();
}
#endif

// Ticks at once, and again when its input ends.
static void twice(void) {
	ten_ticks(NULL);
	say("ready");
	await_end_of_input();
	ten_ticks(NULL);
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	if (!strcmp(mode, "ticks")) ten_ticks(NULL);
	if (!strcmp(mode, "bystand")) bystand();
	if (!strcmp(mode, "generations")) generations();
	if (!strcmp(mode, "daemon")) return daemonise();
	if (!strcmp(mode, "twice")) twice();
#ifdef STARTS_PROGRAMS
	if (!strcmp(mode, "start")) start(argc > 2 ? argv[2] : argv[0], "ticks");
	if (!strcmp(mode, "secret")) start(getenv("SECRET"), "twice");
#endif
	return 0;
}
