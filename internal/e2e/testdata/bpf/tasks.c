// Work for the scheduler. It stops itself first, so that a test can move it and start it at will.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
	cpu_set_t cpus;
	if (argc < 4) return 2; // NAME CPU spin|nap|COUNT
	CPU_ZERO(&cpus);
	CPU_SET(atoi(argv[2]), &cpus);
	if (prctl(PR_SET_NAME, argv[1]) || sched_setaffinity(0, sizeof cpus, &cpus)) return 1;
	raise(SIGSTOP);
	if (!strcmp(argv[3], "spin"))
		for (;;) {}
	if (!strcmp(argv[3], "nap"))
		for (;;) usleep(1000);
	for (int left = atoi(argv[3]); left > 0; left--) {
		pid_t child = vfork();
		if (child == 0) _exit(0);
		if (child < 0 || waitpid(child, NULL, 0) < 0) return 1;
	}
	return 0;
}
