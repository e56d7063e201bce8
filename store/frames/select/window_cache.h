/* Recent windows, and the memory for making new ones. Any thread may use it. */
#pragma once

#include "store/frames/select/sorted_window.h"

struct window_cache;

/* Windows are dropped, least recently used first, to stay within `kept_bytes`. */
enum status window_cache_open(size_t kept_bytes, size_t scan_bytes, struct window_cache **cache,
                              struct error *err);
void window_cache_close(struct window_cache *cache);

/* Calls sorted_window_take() on the kept window that serves best. False if none does. */
bool window_cache_take(struct window_cache *cache, struct hash identity, struct page_cursor *cursor,
                       struct wanted_frames *wanted);

/* Takes the window's memory, and leaves it zeroed. */
void window_cache_keep(struct window_cache *cache, struct sorted_window *window);

/* A scan's right to its memory. The caller owns it, and sets the first two. */
struct window_claim {
    struct hash identity;
    size_t bytes; /* at most `scan_bytes` */
    struct window_claim *next;
};

/* Waits until the scans that run leave room, and none is for the same query, since that one may
 * make the window that this one wants. */
void window_cache_claim(struct window_cache *cache, struct window_claim *claim);
void window_cache_release(struct window_cache *cache, struct window_claim *claim);

struct window_cache_stats {
    uint64_t kept_bytes;
    uint64_t windows_made;
};

struct window_cache_stats window_cache_stats(struct window_cache *cache);
