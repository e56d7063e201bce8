/* A run of a selection's frames, in their final order: all of them, if they fit. */
#pragma once

#include "store/frames/catalog/hash_index.h"
#include "store/frames/select/page_cursor.h"

/* It owns its memory and views nothing, so it outlasts the snapshot that it was made from. For a
 * dataset, a place's `frame` is an index in that. */
struct sorted_window {
    struct hash identity; /* of its query */
    struct selection_scope scope;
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

/* Scans the cursor's trajectories, or what is left of them, for the frames that follow it. With
 * `count_only` the window holds no frames. Close it even after a failure. */
enum status sorted_window_make(struct txn *catalog, const struct frame_query *query,
                               const struct page_cursor *after, struct window_limits limits,
                               bool count_only, struct sorted_window *window, struct error *err);
void sorted_window_close(struct sorted_window *window);
size_t sorted_window_bytes(const struct sorted_window *window);

/* Keeps half of its frames: those that a reader at `position` needs next, and a few before. False
 * if it is too small to be worth that, or memory runs out; then it can only be closed. */
bool sorted_window_halve(struct sorted_window *window, uint64_t position);

/* What a reader still wants. */
struct wanted_frames {
    uint64_t skip;
    uint64_t count;
    struct bytes *places; /* gets a struct frame_place for each frame */
};

/* Whether it has any frame that is to be skipped or taken, and no gap before the first to be
 * taken. */
bool sorted_window_serves(const struct sorted_window *window, const struct page_cursor *cursor,
                          const struct wanted_frames *wanted);

/* Gives as many of the wanted frames as a window that serves them has, and moves the cursor on.
 */
void sorted_window_take(const struct sorted_window *window, struct page_cursor *cursor,
                        struct wanted_frames *wanted);
