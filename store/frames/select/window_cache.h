/* Recent windows, and the memory for making new ones. Any thread may use it. */
#pragma once

#include "store/frames/select/sorted_window.h"

struct window_cache;

struct window_budget {
    size_t kept_bytes;
    size_t scan_bytes;
    size_t express_bytes; /* for small scans, while the others leave no room */
};

enum status window_cache_open(struct window_budget budget, struct window_cache **cache,
                              struct error *err);
void window_cache_close(struct window_cache *cache);

/* Calls sorted_window_take() on the kept window that serves best. False if none does. */
bool window_cache_take(struct window_cache *cache, struct hash identity, struct page_cursor *cursor,
                       struct wanted_frames *wanted);

/* Takes the window's memory, and leaves it zeroed. Its reader is at `position`. Kept windows are
 * cut down to make room. */
void window_cache_keep(struct window_cache *cache, struct sorted_window *window, uint64_t position);

/* A scan's right to its memory. The caller owns it, and sets the first three. */
struct window_claim {
    const struct hash *identity; /* of the query, if the scan is to make a window; or else NULL */
    size_t bytes;                /* at most `scan_bytes` */
    size_t least_bytes;          /* that it can make do with rather than wait; or 0 */
    bool is_express;             /* it was given only `least_bytes` */
    bool is_granted;
    struct window_claim *next;
};

/* Waits until the scans that came earlier leave room, and none is for the same query, since that
 * one may make the window that this one wants. If `least_bytes` are few, it goes past those that
 * are waiting for more. */
void window_cache_claim(struct window_cache *cache, struct window_claim *claim);
void window_cache_release(struct window_cache *cache, struct window_claim *claim);

struct window_cache_stats {
    uint64_t kept_bytes;
    uint64_t windows_made;
};

struct window_cache_stats window_cache_stats(struct window_cache *cache);
