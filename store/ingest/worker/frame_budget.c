/* Takes the least of a rank's share of its host or container, and of what its ulimits leave. */
#include "store/ingest/worker/frame_budget.h"

#include "base/cgroup.h"
#include "base/file.h"
#include "store/frames/frame_limits.h"

#include <sys/resource.h>
#include <unistd.h>

/* A frame is held as text, as numbers, encoded, in transit and in LMDB's pages. */
enum { MEMORY_PER_TEXT = 6 };

/* Fields of /proc/self/statm. */
enum { STATM_SIZE = 0, STATM_DATA = 5 };

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t left_under(int resource, unsigned statm_field)
{
    char text[256];
    struct rlimit limit;
    uint64_t pages = 0;
    if (getrlimit(resource, &limit))
        return UINT64_MAX;
    struct view rest = file_read_start("/proc/self/statm", text, sizeof text), field;
    for (unsigned i = 0; view_split(&rest, ' ', &field); i++)
        if (i == statm_field && !view_to_u64(field, &pages))
            pages = 0;
    return limit.rlim_cur - least(limit.rlim_cur, pages * (uint64_t)getpagesize());
}

uint64_t frame_budget(const struct comm *comm)
{
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    uint64_t share = least(host, cgroup_memory_bytes()) / (uint64_t)comm->host_size;
    uint64_t own = least(left_under(RLIMIT_AS, STATM_SIZE), left_under(RLIMIT_DATA, STATM_DATA));
    uint64_t budget = least(share, own) / MEMORY_PER_TEXT;
    MPI_Allreduce(MPI_IN_PLACE, &budget, 1, MPI_UINT64_T, MPI_MIN, comm->handle);
    return budget > FRAME_SMALL_BYTES ? budget : FRAME_SMALL_BYTES;
}
