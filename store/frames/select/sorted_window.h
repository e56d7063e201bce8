/* A run of a selection's frames, in their final order: all of them, if they fit. */
#pragma once

#include "store/frames/catalog/hash_index.h"
#include "store/frames/select/page_cursor.h"

/* It owns its memory and views nothing, so it outlasts the snapshot that it was made from. */
struct window {
    struct hash identity; /* of its query */
    struct era era;
    uint64_t total;
    uint64_t fingerprint;
    uint64_t start;         /* the position of its first frame */
    struct ranking ranking; /* `trajectory` is an offset in the next */
    struct bytes trajectories;
};

struct window_limits {
    size_t window_bytes; /* making one takes up to WINDOW_OVERHEAD times as much */
    size_t unique_bytes;
};

enum { WINDOW_OVERHEAD = 4 };

/* Scans the bookmark's trajectories, or what is left of them, for the frames that follow it. With
 * `count_only` the window holds no frames. Close it even after a failure. */
enum status window_make(struct txn *catalog, const struct frame_query *query,
                        const struct bookmark *after, struct window_limits limits, bool count_only,
                        struct window *window, struct error *err);
void window_close(struct window *window);
size_t window_bytes(const struct window *window);

/* What a reader still wants. */
struct window_order {
    uint64_t skip;
    uint64_t count;
    struct bytes *places; /* gets a struct frame_place for each frame */
};

/* Whether it has any frame that is to be skipped or taken, and no gap before the first to be
 * taken. */
bool window_serves(const struct window *window, const struct bookmark *bookmark,
                   const struct window_order *wanted);

/* Gives as many of the wanted frames as a window that serves them has, and moves the bookmark on.
 */
void window_take(const struct window *window, struct bookmark *bookmark,
                 struct window_order *wanted);
