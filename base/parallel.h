/* Threads that lend idle cores to a short piece of work. All of them and their callers together
 * keep to the number of cores, so on a busy server none is started. */
#pragma once

#include <pthread.h>

enum { PARALLEL_MAX_THREADS = 3 };

struct parallel {
    pthread_t threads[PARALLEL_MAX_THREADS];
    size_t count;
};

/* Starts `work(state)` on up to `wanted` threads. The caller is to work too, and then to join. */
void parallel_start(struct parallel *helpers, size_t wanted, void *(*work)(void *state),
                    void *state);
void parallel_join(struct parallel *helpers);
