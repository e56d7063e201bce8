#include "base/machine.h"

#include <sched.h>

unsigned machine_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

/* Each wait earns some time without one, or a busy neighbour would starve this thread. */
void machine_give_way(void)
{
    enum { WAITED_PER_WORKED = 4 };
    static _Thread_local uint64_t next_us;
    uint64_t before = machine_us();
    if (before < next_us)
        return;
    sched_yield();
    uint64_t after = machine_us();
    next_us = after + (after - before) / WAITED_PER_WORKED;
}
