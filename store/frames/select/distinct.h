/* The frames, or the structures, that a scan has met. */
#pragma once

#include "store/frames/select/frame_query.h"

/* A zeroed one can be closed. */
struct distinct {
    const struct frame_query *query;
    uint64_t *slots;
    size_t hash_words; /* in a slot */
    size_t words;      /* the same, and with `keep=latest` one more: the copies still to come */
    size_t capacity;
    size_t count;
};

/* Makes room for `frames` of them, or for as many as fit in `most_bytes`. It borrows the query. */
enum status distinct_open(struct distinct *seen, const struct frame_query *query, uint64_t frames,
                          size_t most_bytes, struct error *err);
void distinct_close(struct distinct *seen);

/* What it takes for that many frames, if it is given as much. */
size_t distinct_bytes(const struct frame_query *query, uint64_t frames);

/* With `keep=latest`, it must be shown all the frames once, before the first is kept. */
enum status distinct_count(struct distinct *seen, const struct column_group *group, uint64_t mask,
                           struct error *err);

/* Takes out of `mask` all but the earliest copy of each frame, or all but the latest. This and the
 * last are STATUS_TOO_LARGE when it is full. */
enum status distinct_keep(struct distinct *seen, const struct column_group *group, uint64_t *mask,
                          struct error *err);
