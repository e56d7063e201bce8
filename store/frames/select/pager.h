/* Selections, a page at a time. docs/reference/selection.md says what a reader can rely on. */
#pragma once

#include "store/frames/select/window_cache.h"

/* Any thread may use it. A zeroed one can be closed. */
struct pager {
    size_t bytes;
    struct window_cache *windows;
    struct key_catalog *key_catalog;
};

enum { PAGER_LEAST_BYTES = 64 * 1024 };

/* `bytes` bounds the orders that it keeps and those that it is making. */
enum status pager_open(size_t bytes, struct pager *pager, struct error *err);
void pager_close(struct pager *pager);

/* The most that one scan may take. Claim it from `windows` first. */
struct scan_memory {
    size_t result_bytes; /* for what it gathers */
    size_t unique_bytes;
};

struct scan_memory pager_scan_memory(const struct pager *pager, const struct frame_query *query);

/* Sets the cursor's total, unless it has one, and does not move it. */
enum status pager_count(const struct pager *pager, struct txn *catalog,
                        const struct frame_query *query, struct page_cursor *cursor,
                        struct error *err);

/* Gives the wanted frames after the cursor, or all that are left, and moves the
 * cursor past them. Every frame that it gives is in `catalog`: those of a deleted trajectory
 * are passed over. STATUS_CONFLICT if a replacement has taken some, or if the rest could not be
 * told from what was given already. */
enum status pager_take(const struct pager *pager, struct txn *catalog,
                       const struct frame_query *query, struct page_cursor *cursor,
                       struct wanted_frames wanted, struct error *err);
