/* Starts helper threads, counting all that work in the process so that they never outnumber the
 * cores. */
#include "base/parallel.h"

#include "base/cpu.h"

#include <stdatomic.h>

static atomic_uint working;

void parallel_start(struct parallel *helpers, size_t wanted, void *(*work)(void *state),
                    void *state)
{
    unsigned cores = wanted ? cpu_count() : 0;
    working++;
    for (helpers->count = 0; helpers->count < wanted && helpers->count < PARALLEL_MAX_THREADS;
         helpers->count++)
        if (++working > cores ||
            pthread_create(&helpers->threads[helpers->count], NULL, work, state)) {
            working--;
            return;
        }
}

void parallel_join(struct parallel *helpers)
{
    for (size_t i = 0; i < helpers->count; i++)
        pthread_join(helpers->threads[i], NULL);
    working -= (unsigned)helpers->count + 1;
}
