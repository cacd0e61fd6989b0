// Waits for ever at the end of a chain of calls that its argument chooses.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#define APART __attribute__((noinline))

static volatile int sink;

APART void waits(void) {
	sink = write(1, "ready\n", 6);
	for (;;)
		pause();
}

APART void nest(int depth) {
	if (depth)
		nest(depth - 1);
	else if (sink >= 0)
		waits();
	sink++;
}

APART void *in_thread(void *unused) {
	nest(2);
	return unused;
}

APART void on_signal(int number) { in_thread(&number); }

APART void interrupted(int flags) {
	stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
	sigaltstack(&other, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sink = kill(getpid(), SIGUSR1);
}

// Runs code made at run time, which calls its argument.
APART void generated(const char *code, size_t size) {
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	((void (*)(void (*)(void)))memcpy(page, code, size))(waits);
	sink++;
}

int main(int argc, char **argv) {
	const char *how = argv[argc - 1];
	if (!strcmp(how, "thread")) {
		pthread_t thread;
		pthread_create(&thread, NULL, in_thread, NULL);
		for (;;)
			pause();
	}
	if (!strcmp(how, "signal"))
		interrupted(0);
	if (!strcmp(how, "altstack"))
		interrupted(SA_ONSTACK);
	if (!strcmp(how, "jit"))
		generated("\x55\x48\x89\xe5\xff\xd7", 6); // push %rbp; mov %rsp,%rbp; call *%rdi
	if (!strcmp(how, "stale-jit")) // as above, with two copies of the return address in the frame
		generated("\x55\x48\x89\xe5\xff\x75\x08\xff\x75\x08\xff\xd7", 12);
	if (!strcmp(how, "frameless-jit"))
		generated("\x50\xff\xd7", 3); // push %rax; call *%rdi
#ifdef __GLIBC__
	if (!strcmp(how, "coroutine")) {
		static ucontext_t context;
		getcontext(&context);
		context.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
		makecontext(&context, waits, 0);
		setcontext(&context);
	}
#endif
	nest(atoi(how));
	return sink;
}
