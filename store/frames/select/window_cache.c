/* Keeps recent windows, and makes scans wait their turn for memory. One lock guards both. */
#include "store/frames/select/window_cache.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

/* They are searched one by one. */
enum { MOST_WINDOWS = 1024 };

struct kept_window {
    struct sorted_window window;
    uint64_t used_at;
};

struct window_cache {
    pthread_mutex_t lock;
    pthread_cond_t released;
    size_t most_kept_bytes, scan_bytes;
    struct window_cache_stats stats;
    struct window_claim *claims;
    uint64_t clock;
    size_t count;
    struct kept_window kept[MOST_WINDOWS];
};

enum status window_cache_open(size_t kept_bytes, size_t scan_bytes, struct window_cache **cache,
                              struct error *err)
{
    if (!(*cache = calloc(1, sizeof **cache)))
        return error_no_memory(err);
    pthread_mutex_init(&(*cache)->lock, NULL);
    pthread_cond_init(&(*cache)->released, NULL);
    (*cache)->most_kept_bytes = kept_bytes;
    (*cache)->scan_bytes = scan_bytes;
    return STATUS_OK;
}

void window_cache_close(struct window_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->count; i++)
        sorted_window_close(&cache->kept[i].window);
    pthread_cond_destroy(&cache->released);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Frames are copied out under the lock, so a slow client never holds a window. */
bool window_cache_take(struct window_cache *cache, struct hash identity, struct page_cursor *cursor,
                       struct wanted_frames *wanted)
{
    struct kept_window *best = NULL;
    pthread_mutex_lock(&cache->lock);
    for (struct kept_window *kept = cache->kept; kept < cache->kept + cache->count; kept++) {
        const struct sorted_window *window = &kept->window;
        if (hash_equals(window->identity, identity) &&
            selection_scope_equals(window->scope, cursor->scope) &&
            sorted_window_serves(window, cursor, wanted) &&
            (!best || window->start > best->window.start))
            best = kept;
    }
    if (best) {
        best->used_at = ++cache->clock;
        sorted_window_take(&best->window, cursor, wanted);
    }
    pthread_mutex_unlock(&cache->lock);
    return best;
}

static void drop_oldest(struct window_cache *cache)
{
    struct kept_window *oldest = cache->kept;
    for (struct kept_window *kept = cache->kept; kept < cache->kept + cache->count; kept++)
        if (kept->used_at < oldest->used_at)
            oldest = kept;
    cache->stats.kept_bytes -= sorted_window_bytes(&oldest->window);
    sorted_window_close(&oldest->window);
    *oldest = cache->kept[--cache->count];
}

void window_cache_keep(struct window_cache *cache, struct sorted_window *window)
{
    pthread_mutex_lock(&cache->lock);
    cache->stats.windows_made++;
    cache->stats.kept_bytes += sorted_window_bytes(window);
    while (cache->count == MOST_WINDOWS ||
           (cache->count && cache->stats.kept_bytes > cache->most_kept_bytes))
        drop_oldest(cache);
    cache->kept[cache->count++] = (struct kept_window){*window, ++cache->clock};
    pthread_mutex_unlock(&cache->lock);
    *window = (struct sorted_window){0};
}

/* Claims are granted in the order that they came, so a large one is not starved. `next` leads to
 * the earlier ones. */
static bool may_start(const struct window_cache *cache, const struct window_claim *claim)
{
    size_t bytes = claim->bytes;
    for (const struct window_claim *other = claim->next; other; other = other->next) {
        bytes += other->bytes;
        if (hash_equals(other->identity, claim->identity))
            return false;
    }
    return bytes <= cache->scan_bytes;
}

void window_cache_claim(struct window_cache *cache, struct window_claim *claim)
{
    assert(claim->bytes <= cache->scan_bytes);
    pthread_mutex_lock(&cache->lock);
    claim->next = cache->claims;
    cache->claims = claim;
    while (!may_start(cache, claim))
        pthread_cond_wait(&cache->released, &cache->lock);
    pthread_mutex_unlock(&cache->lock);
}

void window_cache_release(struct window_cache *cache, struct window_claim *claim)
{
    pthread_mutex_lock(&cache->lock);
    struct window_claim **link = &cache->claims;
    while (*link != claim) {
        assert(*link);
        link = &(*link)->next;
    }
    *link = claim->next;
    pthread_cond_broadcast(&cache->released);
    pthread_mutex_unlock(&cache->lock);
}

struct window_cache_stats window_cache_stats(struct window_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct window_cache_stats stats = cache->stats;
    pthread_mutex_unlock(&cache->lock);
    return stats;
}
