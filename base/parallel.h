/* Threads that lend idle cores to a short piece of work. All of them and their callers together
 * keep to the number of cores, so on a busy server none is started. */
#pragma once

#include <stddef.h>

enum { PARALLEL_MAX_THREADS = 3 };

struct parallel {
    struct parallel_work *shared; /* NULL if no thread was wanted */
    size_t count;
};

/* Starts `work(state)` on up to `wanted` threads. The caller is to work too, until none is left to
 * take, and then to join. */
void parallel_start(struct parallel *helpers, size_t wanted, void *(*work)(void *state),
                    void *state);

/* Waits for those that have begun. One that has not had a core by now will never call `work`. */
void parallel_join(struct parallel *helpers);
