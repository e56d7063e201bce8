/* Keeps recent windows, and makes scans wait their turn for memory. One lock guards both. */
#include "store/frames/select/window_cache.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

/* They are searched one by one. */
enum { MOST_WINDOWS = 1024 };

/* At least this many express scans fit at once. */
enum { EXPRESS_SCANS = 4 };

struct kept_window {
    struct sorted_window window;
    uint64_t used_at;
    uint64_t position; /* of its latest reader */
};

struct window_cache {
    pthread_mutex_t lock;
    pthread_cond_t released;
    struct window_budget budget;
    struct window_cache_stats stats;
    struct window_claim *claims;
    uint64_t clock;
    size_t count;
    struct kept_window kept[MOST_WINDOWS];
};

enum status window_cache_open(struct window_budget budget, struct window_cache **cache,
                              struct error *err)
{
    if (!(*cache = calloc(1, sizeof **cache)))
        return error_no_memory(err);
    pthread_mutex_init(&(*cache)->lock, NULL);
    pthread_cond_init(&(*cache)->released, NULL);
    (*cache)->budget = budget;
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
        best->position = cursor->position;
    }
    pthread_mutex_unlock(&cache->lock);
    return best;
}

static void drop(struct window_cache *cache, struct kept_window *kept)
{
    sorted_window_close(&kept->window);
    *kept = cache->kept[--cache->count];
}

static void drop_oldest(struct window_cache *cache)
{
    struct kept_window *oldest = cache->kept;
    for (struct kept_window *kept = cache->kept; kept < cache->kept + cache->count; kept++)
        if (kept->used_at < oldest->used_at)
            oldest = kept;
    cache->stats.kept_bytes -= sorted_window_bytes(&oldest->window);
    drop(cache, oldest);
}

static double idle_bytes(const struct window_cache *cache, const struct kept_window *kept)
{
    return (double)sorted_window_bytes(&kept->window) * (double)(cache->clock - kept->used_at + 1);
}

/* If whole windows were dropped, readers that take turns would each lose theirs just before their
 * next page. So this halves the one whose size times its idle time is largest. Those in use end up
 * with like shares, and one that nobody reads dwindles away. */
static void halve_idlest(struct window_cache *cache)
{
    struct kept_window *idlest = cache->kept;
    for (struct kept_window *kept = cache->kept; kept < cache->kept + cache->count; kept++)
        if (idle_bytes(cache, kept) > idle_bytes(cache, idlest))
            idlest = kept;
    cache->stats.kept_bytes -= sorted_window_bytes(&idlest->window);
    if (sorted_window_halve(&idlest->window, idlest->position))
        cache->stats.kept_bytes += sorted_window_bytes(&idlest->window);
    else
        drop(cache, idlest);
}

void window_cache_keep(struct window_cache *cache, struct sorted_window *window, uint64_t position)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->count == MOST_WINDOWS)
        drop_oldest(cache);
    cache->stats.windows_made++;
    cache->stats.kept_bytes += sorted_window_bytes(window);
    cache->kept[cache->count++] = (struct kept_window){*window, ++cache->clock, position};
    while (cache->stats.kept_bytes > cache->budget.kept_bytes)
        halve_idlest(cache);
    pthread_mutex_unlock(&cache->lock);
    *window = (struct sorted_window){0};
}

static bool is_same_query(const struct window_claim *a, const struct window_claim *b)
{
    return a->identity && b->identity && hash_equals(*a->identity, *b->identity);
}

/* Claims of each kind are granted in the order that they came, so a large one is not starved.
 * `next` leads to the earlier ones. */
static bool may_start(const struct window_cache *cache, const struct window_claim *claim)
{
    size_t bytes = 0;
    for (const struct window_claim *other = claim; other; other = other->next) {
        if (other->is_express == claim->is_express)
            bytes += other->is_express ? other->least_bytes : other->bytes;
        bool is_overtaken = claim->is_express && !other->is_express && !other->is_granted;
        if (other != claim && !is_overtaken && is_same_query(other, claim))
            return false;
    }
    return bytes <= (claim->is_express ? cache->budget.express_bytes : cache->budget.scan_bytes);
}

void window_cache_claim(struct window_cache *cache, struct window_claim *claim)
{
    assert(claim->bytes <= cache->budget.scan_bytes && !claim->is_express);
    pthread_mutex_lock(&cache->lock);
    claim->next = cache->claims;
    cache->claims = claim;
    claim->is_express = claim->least_bytes &&
                        claim->least_bytes <= cache->budget.express_bytes / EXPRESS_SCANS &&
                        !may_start(cache, claim);
    while (!may_start(cache, claim))
        pthread_cond_wait(&cache->released, &cache->lock);
    claim->is_granted = true;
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
