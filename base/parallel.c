/* Starts helper threads, counting all that work in the process so that they never outnumber the
 * cores. */
#include "base/parallel.h"

#include "base/cpu.h"

#include <stdatomic.h>

static atomic_uint working;

void crew_start(struct crew *crew, size_t wanted, void *(*work)(void *state), void *state)
{
    unsigned cores = wanted ? machine_cores() : 0;
    working++;
    for (crew->count = 0; crew->count < wanted && crew->count < CREW_MAX; crew->count++)
        if (++working > cores || pthread_create(&crew->threads[crew->count], NULL, work, state)) {
            working--;
            return;
        }
}

void crew_join(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++)
        pthread_join(crew->threads[i], NULL);
    working -= (unsigned)crew->count + 1;
}
