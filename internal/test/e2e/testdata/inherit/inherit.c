// inherit IGNORED BLOCKED COMMAND... runs a command with those sets of signals, given in hexadecimal, a low limit
// on open files and two extra descriptors. With no argument, it prints what it has inherited.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void print_lines(const char *path, const char *prefix) {
	char line[256];
	FILE *file = fopen(path, "r");
	while (fgets(line, sizeof line, file))
		if (strncmp(line, prefix, strlen(prefix)) == 0)
			fputs(line, stdout);
	fclose(file);
}

__attribute__((noinline)) void report(void) {
	const char *keys[] = {"SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt", "Umask", "NoNewPrivs", "Cpus_allowed:"};
	for (unsigned i = 0; i < sizeof keys / sizeof *keys; i++)
		print_lines("/proc/self/status", keys[i]);
	print_lines("/proc/self/limits", "Max");
	for (int fd = 0; fd < 256; fd++)
		if (fcntl(fd, F_GETFD) != -1)
			printf("fd %d has flags %#x\n", fd, fcntl(fd, F_GETFL));
	printf("GODEBUG is %s\n", getenv("GODEBUG") ?: "unset");
	stack_t stack;
	sigaltstack(NULL, &stack);
	printf("signal stack flags %d\n", stack.ss_flags);
}

int main(int argc, char **argv) {
	if (argc == 1) {
		report();
		return 0;
	}
	// Raw system calls reach the signals that libc keeps for itself too.
	unsigned long long ignored = strtoull(argv[1], NULL, 16), blocked = strtoull(argv[2], NULL, 16);
	for (int signal = 1; signal <= 64; signal++) {
		unsigned long action[8] = {ignored >> (signal - 1) & 1};
		syscall(SYS_rt_sigaction, signal, action, NULL, 8);
	}
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, 8);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 300;
	setrlimit(RLIMIT_NOFILE, &files);
	dup2(open("/", O_RDONLY | O_NONBLOCK), 9);
	execv(argv[3], argv + 3);
	return 127;
}
