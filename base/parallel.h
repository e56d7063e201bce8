/* Threads that lend idle cores to a short piece of work. All crews and their callers together keep
 * to the number of cores, so on a busy server a crew is empty. */
#pragma once

#include <pthread.h>

enum { CREW_MAX = 3 };

struct crew {
    pthread_t threads[CREW_MAX];
    size_t count;
};

/* Starts `work(state)` on up to `wanted` threads. The caller is to work too, and then to join. */
void crew_start(struct crew *crew, size_t wanted, void *(*work)(void *state), void *state);
void crew_join(struct crew *crew);
