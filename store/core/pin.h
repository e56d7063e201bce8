/* A pin keeps trajectories from being swept, for a reader that gives up its snapshot and goes on in
 * a later one. It is a set of read locks, on byte N of the catalog's file for id N. So it writes
 * nothing, every process sees it, and it ends with a process that is killed. */
#pragma once

#include "store/core/store.h"

/* The kernel searches a file's locks one by one. Ids that lie in more ranges than this are joined
 * across the narrowest gaps, so the pin then keeps the ids in those too. */
enum { PIN_MAX_RANGES = 256 };

/* A zeroed one is empty. */
struct pin {
    struct id_range {
        uint32_t first, last;
    } ranges[PIN_MAX_RANGES + 1]; /* in order, and apart */
    size_t count;
    bool is_taken;
    int fd; /* its own, since the locks of one descriptor merge */
};

void pin_add(struct pin *pin, uint32_t id);

/* Call it once, while a snapshot is open in which each id is in use. Unless it fails, the records
 * and groups of the ids are then in every later snapshot until the pin is closed. */
enum status pin_take(struct pin *pin, const struct store *store, struct error *err);
void pin_close(struct pin *pin);

/* For a sweep: a descriptor through which to look for pins, and whether an id has one. An id counts
 * as pinned if that cannot be told. */
enum status pins_open(const struct store *store, int *fd, struct error *err);
bool pins_have(int fd, uint32_t id);
