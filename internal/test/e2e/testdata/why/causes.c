// Makes many quick calls of handle, and one that is slow for each cause that is named on the command line.
// For each of those it prints what its own clocks say, read just inside the call and just outside.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
// Keeps the call before it from being a tail call.
#define STAY() __asm__ volatile("")

enum { PLANTED_US = 60000, QUICK_CALLS = 50, STORM_SWITCHES = 2000, UNTIL_THE_ALARM_S = 3600, LONGEST_STEP_NS = 500000 };

struct clocks { long long cpu, delay; };

static struct clocks inside;
static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static volatile int held, waiting, rival_runs;
static int ends[2], schedstat, helper_tid;

static long long clock_ns(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static struct clocks since(struct clocks start) {
	char line[100] = "";
	long long delay = 0;
	if (pread(schedstat, line, sizeof line - 1, 0) > 0) sscanf(line, "%*d %lld", &delay);
	return (struct clocks){clock_ns(CLOCK_THREAD_CPUTIME_ID) - start.cpu, delay - start.delay};
}

// Returns once the main thread has left its CPU in a system call. Its state would not do: that is S from earlier on,
// and an emulator can stall in between for any time.
static void let_it_block(void) {
	char path[64];
	snprintf(path, sizeof path, "/proc/self/task/%d/syscall", getpid());
	for (int blocked = 0; !blocked; usleep(1000)) {
		int was_waiting = waiting, fd = open(path, O_RDONLY);
		char first;
		if (read(fd, &first, 1) != 1) abort();
		blocked = was_waiting && isdigit(first);
		close(fd);
	}
}

// Returns once the main thread has been blocked for the planted time.
static void let_it_wait(void) {
	let_it_block();
	usleep(PLANTED_US);
}

static void become(const char *name) {
	prctl(PR_SET_NAME, name);
	helper_tid = gettid();
}

KEPT void *compact(void *unused) {
	become("compactor");
	pthread_mutex_lock(&cache);
	held = 1;
	let_it_wait();
	pthread_mutex_unlock(&cache);
	return unused;
}

KEPT void *produce(void *unused) {
	become("producer");
	held = 1;
	let_it_wait();
	return write(ends[1], "x", 1) == 1 ? unused : NULL;
}

static void ring(int unused) { (void)unused; }

// A sleep's own timer starts while the thread is still on its CPU, so this one ends it.
static void *set_alarm(void *unused) {
	signal(SIGALRM, ring);
	held = 1;
	let_it_block();
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PLANTED_US}, NULL);
	return unused;
}

KEPT void *compete(void *unused) {
	become("rival");
	for (held = 1; rival_runs;) continue;
	return unused;
}

KEPT void cache_get(void) {
	pthread_mutex_lock(&cache);
	pthread_mutex_unlock(&cache);
	STAY();
}

KEPT void backoff(void) {
	sleep(UNTIL_THE_ALARM_S);
	STAY();
}

KEPT void receive(int fd) {
	char byte;
	if (read(fd, &byte, 1) < 0) abort();
}

// An emulator's stall is on the thread's clock, but is no work. One could otherwise end this with hardly a sample in it.
KEPT void crunch(long long ns) {
	for (long long last = clock_ns(CLOCK_THREAD_CPUTIME_ID); ns > 0;) {
		for (volatile int i = 0; i < 100000; i++) continue;
		long long step = clock_ns(CLOCK_THREAD_CPUTIME_ID) - last;
		last += step;
		ns -= step < LONGEST_STEP_NS ? step : LONGEST_STEP_NS;
	}
}

// Switches more often than a small buffer can hold, and only then computes.
KEPT void storm(void) {
	struct rusage usage;
	do {
		usleep(100);
		getrusage(RUSAGE_THREAD, &usage);
	} while (usage.ru_nvcsw < STORM_SWITCHES);
	crunch(1000LL * PLANTED_US);
	STAY();
}

KEPT int handle(const char *cause) {
	if (strcmp(cause, "quick") == 0) return 0;
	struct clocks start = since((struct clocks){0});
	waiting = 1;
	if (strcmp(cause, "lock") == 0) cache_get();
	else if (strcmp(cause, "sleep") == 0) backoff();
	else if (strcmp(cause, "pipe") == 0 || strcmp(cause, "network") == 0) receive(ends[0]);
	else if (strcmp(cause, "stdin") == 0) receive(0);
	else if (strcmp(cause, "storm") == 0) storm();
	else crunch(1000LL * PLANTED_US);
	waiting = 0;
	inside = since(start);
	return 1;
}

static void connect_ends(void) {
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) || getsockname(listener, (void *)&address, &size) ||
	    connect(ends[1], (void *)&address, size))
		abort();
	ends[0] = accept(listener, NULL, NULL);
}

static void plant(const char *cause) {
	void *(*helper)(void *) = NULL;
	cpu_set_t allowed, one;
	sched_getaffinity(0, sizeof allowed, &allowed);
	if (strcmp(cause, "lock") == 0) helper = compact;
	if (strcmp(cause, "sleep") == 0) helper = set_alarm;
	if (strcmp(cause, "pipe") == 0 && pipe(ends) == 0) helper = produce;
	if (strcmp(cause, "network") == 0) connect_ends(), helper = produce;
	if (strcmp(cause, "rival") == 0) helper = compete;
	if (strcmp(cause, "rival") == 0 || strcmp(cause, "storm") == 0) {
		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof one, &one);
	}
	pthread_t thread;
	held = helper_tid = 0, rival_runs = 1;
	if (helper) pthread_create(&thread, NULL, helper, NULL);
	while (helper && !held) usleep(1000);

	printf("starting %s\n", cause);
	struct clocks start = since((struct clocks){0});
	handle(cause);
	struct clocks outside = since(start);
	rival_runs = 0;
	if (helper) pthread_join(thread, NULL);
	sched_setaffinity(0, sizeof allowed, &allowed);
	printf("clocks %s %d %lld %lld %lld\n", cause, helper_tid, inside.cpu, inside.delay, outside.delay);
}

int main(int argc, char **argv) {
	setlinebuf(stdout);
	mlockall(MCL_CURRENT); // or a guest's wait for a page of libc may outlast the planted one
	schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "wait") == 0) {
			puts("ready");
			receive(0);
			continue;
		}
		for (int n = 0; n < QUICK_CALLS; n++) handle("quick");
		plant(argv[i]);
	}
	return 0;
}
