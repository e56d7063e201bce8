/* The frames, or the structures, that a scan has met. */
#pragma once

#include "store/frames/codec/columns.h"

/* A zeroed one can be closed. */
struct distinct {
    uint64_t *slots;
    size_t words; /* in a slot */
    size_t capacity;
    size_t count;
};

/* Makes room for `frames` of them, or for as many as fit in `most_bytes`. */
enum status distinct_open(struct distinct *seen, bool by_structure, uint64_t frames,
                          size_t most_bytes, struct error *err);
void distinct_close(struct distinct *seen);

/* Takes the frames that were met before out of `mask`. STATUS_TOO_LARGE when it is full. */
enum status distinct_keep(struct distinct *seen, const struct columns *columns, uint64_t *mask,
                          struct error *err);
