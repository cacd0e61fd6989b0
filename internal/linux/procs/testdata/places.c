// Obeys the commands on stdin, one a line. Most answer with a line
// "PID TID TIME ADDRESS NAME": where the function NAME lay at that moment.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define QUOTE(name) #name
#define NAME(name) QUOTE(name)

// Builds differ only in this function's name, so that it has one address.
int MARK(void) { return 1; }

static void tell(void *address, const char *name) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	dprintf(1, "%d %d %lld %p %s\n", getpid(), gettid(), now.tv_sec * 1000000000LL + now.tv_nsec, address, name);
}

static void *here(void *unused) {
	tell(MARK, NAME(MARK));
	return NULL;
}

// Reads no further than the line, which leaves the rest for the next program.
static int next_line(char *line) {
	for (; read(0, line, 1) == 1; line++)
		if (*line == '\n')
			return *line = 0, 1;
	return 0;
}

int main(void) {
	char line[4096], verb[16], path[2048], name[64];
	while (next_line(line)) {
		sscanf(line, "%15s %2047s %63s", verb, path, name);
		if (!strcmp(verb, "here")) {
			here(NULL);
		} else if (!strcmp(verb, "thread")) {
			pthread_t thread;
			pthread_create(&thread, NULL, here, NULL);
			pthread_join(thread, NULL);
		} else if (!strcmp(verb, "fork")) {
			if (fork() == 0)
				_exit(here(NULL) != NULL);
			wait(NULL);
		} else if (!strcmp(verb, "exec")) {
			execl(path, path, NULL);
			return 1;
#ifndef STATIC
		} else if (!strcmp(verb, "load")) {
			void *library = dlopen(path, RTLD_NOW);
			tell(dlsym(library, name), name);
			dlclose(library);
		} else if (!strcmp(verb, "keep")) {
			tell(dlsym(dlopen(path, RTLD_NOW), name), name);
#endif
		} else if (!strcmp(verb, "churn")) {
			for (int n = atoi(path); n > 0; n--) {
				if (vfork() == 0)
					_exit(0);
				wait(NULL);
			}
		}
	}
	return 0;
}
