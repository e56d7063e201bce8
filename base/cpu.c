/* Asks the scheduler which cores this process has, and yields to other threads. */
#include "base/cpu.h"

#include "base/cgroup.h"
#include "base/clock.h"

#include <sched.h>
#include <stdatomic.h>

unsigned cpu_allowed_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

unsigned cpu_count(void)
{
    static _Atomic uint64_t quota;
    if (!quota)
        quota = cgroup_cores();
    unsigned allowed = cpu_allowed_count();
    return quota < allowed ? (unsigned)quota : allowed;
}

/* After a yield the thread does not yield again for a quarter of the time that it waited. Otherwise
 * a busy thread on the same core would starve it. */
void cpu_yield(void)
{
    enum { WAITED_PER_WORKED = 4 };
    static _Thread_local uint64_t next_us;
    uint64_t before = clock_us();
    if (before < next_us)
        return;
    sched_yield();
    uint64_t after = clock_us();
    next_us = after + (after - before) / WAITED_PER_WORKED;
}
