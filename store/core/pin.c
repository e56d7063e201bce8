/* Gathers ids into ranges, and locks those. The locks belong to an open file, not to the process,
 * and LMDB's own are on another file. */
#include "store/core/pin.h"

#include "base/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

/* The first range that does not end before `id`, or the count. */
static size_t find_range(const struct pin *pin, uint32_t id)
{
    size_t low = 0, high = pin->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pin->ranges[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t gap_after(const struct pin *pin, size_t at)
{
    return pin->ranges[at + 1].first - pin->ranges[at].last - 1;
}

static size_t find_narrowest_gap(const struct pin *pin)
{
    size_t narrowest = 0;
    for (size_t at = 1; at + 1 < pin->count; at++)
        if (gap_after(pin, at) < gap_after(pin, narrowest))
            narrowest = at;
    return narrowest;
}

static void join_with_next(struct pin *pin, size_t at)
{
    struct id_range *range = &pin->ranges[at];
    range->last = range[1].last;
    pin->count--;
    memmove(range + 1, range + 2, (pin->count - at - 1) * sizeof *range);
}

void pin_add(struct pin *pin, uint32_t id)
{
    assert(!pin->is_taken);
    size_t at = find_range(pin, id);
    struct id_range *range = &pin->ranges[at];
    if (at < pin->count && range->first <= id)
        return;
    memmove(range + 1, range, (pin->count++ - at) * sizeof *range);
    *range = (struct id_range){id, id};
    if (at + 1 < pin->count && !gap_after(pin, at))
        join_with_next(pin, at);
    if (at > 0 && !gap_after(pin, at - 1))
        join_with_next(pin, at - 1);
    if (pin->count > PIN_MAX_RANGES)
        join_with_next(pin, find_narrowest_gap(pin));
}

enum status pins_open(const struct store *store, int *fd, struct error *err)
{
    *fd = open(db_path(store->catalog), O_RDONLY | O_CLOEXEC);
    return *fd >= 0 ? STATUS_OK : error_errno(err, errno, "cannot open the store's catalog");
}

enum status pin_take(struct pin *pin, const struct store *store, struct error *err)
{
    assert(!pin->is_taken);
    TRY(pins_open(store, &pin->fd, err));
    pin->is_taken = true;
    for (size_t i = 0; i < pin->count; i++) {
        struct id_range range = pin->ranges[i];
        struct flock lock = {.l_type = F_RDLCK,
                             .l_start = range.first,
                             .l_len = (off_t)range.last - range.first + 1};
        if (fcntl(pin->fd, F_OFD_SETLK, &lock))
            return error_errno(err, errno, "cannot pin the frames of this reply");
    }
    return STATUS_OK;
}

void pin_close(struct pin *pin)
{
    if (pin->is_taken)
        file_close(&pin->fd);
    pin->is_taken = false;
    pin->count = 0;
}

bool pins_have(int fd, uint32_t id)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = id, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}
