// A leaf function faults, and a signal handler runs in the middle of it. A macro chooses what the handler does, or
// how it gets a stack of its own. Every variant prints "7 1".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 1 << 16, STACK = 1 << 16 };
static volatile int *page, entered, noted;

__attribute__((noipa)) int leaf(volatile int *p, int plus) { return entered = 1, *p + plus; }
__attribute__((noipa)) int note(void) { return noted = 1; }

#ifdef SWITCH
// The second context is left inside leaf, and the first then returns from it.
static ucontext_t first, second;
static void other(void) { leaf(page, 100), _exit(1); }
#endif

#ifdef WALK
// Under a kernel return probe, this would find the trampoline where its caller's return address was.
__attribute__((noipa)) void *grandparent(void) { return __builtin_return_address(1); }
__attribute__((noipa)) int walked(void) { return grandparent() != 0; }
#endif

static void handle(int signal) {
#ifdef JUMP
	static sigjmp_buf thread; // as a scheduler of green threads would
	if (sigsetjmp(thread, 1) == 0)
		siglongjmp(thread, 1);
#endif
#ifdef SWITCH
	static int faults;
	if (faults++ == 0)
		swapcontext(&first, &second);
	else
		setcontext(&first);
#endif
	note();
	mprotect((void *)page, PAGE, PROT_READ);
}

int set_stack(stack_t *) __attribute__((weak)); // in plugin.c

static void choose_stack(stack_t *stack, int argc) {
#if defined IMPORT
	sigaltstack(stack, 0);
#elif defined SYSCALL
	syscall(SYS_sigaltstack, stack, 0);
#elif defined COMPUTED
	syscall(SYS_sigaltstack + argc - 1, stack, 0);
#elif defined POINTER
	static long (*volatile call)(long, ...) = syscall;
	call(SYS_sigaltstack, stack, 0);
#elif defined INLINE && defined __x86_64__
	long number = SYS_sigaltstack;
	asm volatile("syscall" : "+a"(number) : "D"(stack), "S"(0L) : "rcx", "r11", "memory");
#elif defined INLINE
	asm volatile("mov x0, %0; mov x1, 0; mov x8, %1; svc 0" : : "r"(stack), "i"(SYS_sigaltstack) : "x0", "x1", "x8", "memory");
#elif defined DLSYM
	((int (*)(stack_t *, void *))dlsym(RTLD_DEFAULT, "sigaltstack"))(stack, 0);
#elif defined DLOPEN
	((int (*)(stack_t *))dlsym(dlopen("libplugin.so", RTLD_NOW), "set_stack"))(stack);
#elif defined GETTID
	syscall(SYS_gettid);
#else
	if (set_stack)
		set_stack(stack);
#endif
}

int main(int argc, char **argv) {
	char above[STACK]; // higher than the frame of leaf, which is what confuses the kernel
	stack_t stack = {.ss_sp = above, .ss_size = sizeof above};
	choose_stack(&stack, argc);
#ifdef SWITCH
	getcontext(&second);
	second.uc_stack = stack;
	makecontext(&second, other, 0);
#endif
	page = mmap(0, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK | SA_NODEFER}, 0);
	int result = leaf(page, 7);
	printf("%d %d\n", result, noted);
	if (argc > 1) {
		fflush(stdout);
		pause();
	}
}
