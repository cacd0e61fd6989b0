// Work for the scheduler. It stops itself first, so that a test can move it and start it at will.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int nothing(void *unused) { return 0; }

// Bare threads are the cheapest tasks. Many exist at once, so that they have many addresses in the kernel.
static int churn_threads(int left) {
	enum { batch = 250, flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID };
	static _Alignas(16) char stacks[batch][512];
	static volatile int alive[batch];
	while (left > 0) {
		int made = 0;
		for (; made < batch && left > 0; made++, left--) {
			alive[made] = 1;
			if (clone(nothing, stacks[made] + sizeof *stacks, flags, NULL, NULL, NULL, &alive[made]) < 0) return 1;
		}
		while (made-- > 0)
			while (alive[made]) syscall(SYS_futex, &alive[made], FUTEX_WAIT, 1, NULL);
	}
	return 0;
}

static int churn_processes(int left) {
	for (; left > 0; left--) {
		pid_t child = vfork();
		if (child == 0) _exit(0);
		if (child < 0 || waitpid(child, NULL, 0) < 0) return 1;
	}
	return 0;
}

int main(int argc, char **argv) {
	cpu_set_t cpus;
	if (argc < 4) return 2; // NAME CPU spin | nap | threads COUNT | processes COUNT
	CPU_ZERO(&cpus);
	CPU_SET(atoi(argv[2]), &cpus);
	if (prctl(PR_SET_NAME, argv[1]) || sched_setaffinity(0, sizeof cpus, &cpus)) return 1;
	raise(SIGSTOP);
	if (!strcmp(argv[3], "spin"))
		for (;;) {}
	if (!strcmp(argv[3], "nap"))
		for (;;) usleep(1000);
	if (argc < 5) return 2;
	return strcmp(argv[3], "threads") ? churn_processes(atoi(argv[4])) : churn_threads(atoi(argv[4]));
}
