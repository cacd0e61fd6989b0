// A program for `uprobe why` to explain. Of its 200 requests, a few are slow, for two different reasons.
//
//     cc -O2 -g -fno-inline -pthread examples/cache.c -o cache
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t cache_full, compacting;
static int hits, retries;

// The first fault: it keeps the lock through all of its slow work.
void *compact(void *unused) {
	pthread_setname_np(pthread_self(), "compactor");
	while (sem_wait(&cache_full) == 0) {
		pthread_mutex_lock(&cache_lock);
		sem_post(&compacting);
		usleep(500000);
		pthread_mutex_unlock(&cache_lock);
	}
	return unused;
}

int cache_get(int id) {
	pthread_mutex_lock(&cache_lock);
	hits++;
	pthread_mutex_unlock(&cache_lock);
	return id % 100 != 0;
}

// The second: a miss sleeps before it tries again.
void back_off(void) {
	usleep(300000);
	retries++;
}

int handle(int id) {
	if (!cache_get(id)) back_off();
	return hits + retries;
}

int main(void) {
	pthread_t compactor;
	sem_init(&cache_full, 0, 0);
	sem_init(&compacting, 0, 0);
	if (pthread_create(&compactor, NULL, compact, NULL) != 0) return 1;
	for (int id = 1; id <= 200; id++) {
		if (id % 60 == 0) {
			sem_post(&cache_full);
			sem_wait(&compacting);
		}
		handle(id);
	}
	return 0;
}
