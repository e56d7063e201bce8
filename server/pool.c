/* The buffer pool: idle buffers by size, and the count of all bytes against the cap. */
#include "server/pool.h"

#include <assert.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

/* Capacities go 4, 5, 6, 7, 8, 10, 12, 14, 16, 20 ... KiB. With a list of idle buffers for each and
 * a bit for each list, the best fit is one instruction away, and at most a fifth is wasted. */
enum { SMALLEST_SHIFT = 12, STEPS = 4, CLASSES = 128 };

typedef unsigned __int128 class_set;

struct pool {
    pthread_mutex_t lock;
    struct pool_stats stats;
    class_set stocked;
    struct pool_buffer *idle[CLASSES];
};

static size_t capacity_of(unsigned class)
{
    return (size_t)(STEPS + class % STEPS) << (SMALLEST_SHIFT - 2 + class / STEPS);
}

static unsigned class_of(size_t bytes)
{
    if (bytes <= capacity_of(0))
        return 0;
    unsigned shift = 63 - (unsigned)__builtin_clzll(bytes - 1);
    return (shift - SMALLEST_SHIFT) * STEPS + (unsigned)((bytes - 1) >> (shift - 2)) - STEPS + 1;
}

static unsigned lowest(class_set set)
{
    uint64_t low = (uint64_t)set;
    return (unsigned)(low ? __builtin_ctzll(low) : 64 + __builtin_ctzll((uint64_t)(set >> 64)));
}

static unsigned highest(class_set set)
{
    uint64_t high = (uint64_t)(set >> 64);
    return (unsigned)(high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll((uint64_t)set));
}

static struct pool_buffer *pop(struct pool *pool, unsigned class)
{
    struct pool_buffer *buffer = pool->idle[class];
    pool->idle[class] = buffer->next;
    if (!buffer->next)
        pool->stocked &= ~((class_set)1 << class);
    pool->stats.idle_bytes -= buffer->capacity;
    return buffer;
}

/* Counts `bytes` as used if they can be made to fit. The caller holds the lock. Dropped buffers are
 * freed under it, so that the cap holds at every moment; that is rare, as half the cap goes. */
static bool make_room(struct pool *pool, size_t bytes)
{
    struct pool_stats *stats = &pool->stats;
    if (bytes > stats->cap_bytes - stats->used_bytes) {
        stats->refusals++;
        return false;
    }
    stats->used_bytes += bytes;
    uint64_t room = stats->cap_bytes - stats->used_bytes;
    if (stats->idle_bytes <= room)
        return true;
    while (stats->idle_bytes > room || stats->idle_bytes > stats->cap_bytes / 2) {
        free(pop(pool, highest(pool->stocked)));
        stats->drops++;
    }
    return true;
}

struct pool *pool_open(size_t cap)
{
    struct pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (struct pool){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .stats.cap_bytes = cap};
    return pool;
}

void pool_close(struct pool *pool)
{
    if (!pool)
        return;
    assert(!pool->stats.used_bytes);
    while (pool->stocked)
        free(pop(pool, lowest(pool->stocked)));
    free(pool);
}

static struct pool_buffer *allocate(struct pool *pool, size_t capacity)
{
    struct pool_buffer *buffer =
        aligned_alloc(alignof(struct pool_buffer), sizeof *buffer + capacity);
    if (buffer)
        buffer->capacity = capacity;
    else
        pool_refund(pool, capacity);
    return buffer;
}

struct pool_buffer *pool_take(struct pool *pool, size_t bytes)
{
    if (bytes > capacity_of(CLASSES - 1))
        return NULL;
    unsigned class = class_of(bytes);
    struct pool_buffer *buffer = NULL;
    bool may_allocate = false;
    pthread_mutex_lock(&pool->lock);
    class_set fitting = pool->stocked >> class;
    if (fitting) {
        buffer = pop(pool, class + lowest(fitting));
        pool->stats.used_bytes += buffer->capacity;
        pool->stats.hits++;
    } else {
        may_allocate = make_room(pool, capacity_of(class));
        pool->stats.misses += may_allocate;
    }
    pthread_mutex_unlock(&pool->lock);
    if (buffer)
        ASAN_UNPOISON_MEMORY_REGION(buffer->data, buffer->capacity);
    return may_allocate ? allocate(pool, capacity_of(class)) : buffer;
}

void pool_give(struct pool *pool, struct pool_buffer *buffer)
{
    if (!buffer)
        return;
    unsigned class = class_of(buffer->capacity);
    ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
    pthread_mutex_lock(&pool->lock);
    buffer->next = pool->idle[class];
    pool->idle[class] = buffer;
    pool->stocked |= (class_set)1 << class;
    pool->stats.used_bytes -= buffer->capacity;
    pool->stats.idle_bytes += buffer->capacity;
    pthread_mutex_unlock(&pool->lock);
}

bool pool_charge(struct pool *pool, size_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    bool fits = make_room(pool, bytes);
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

void pool_refund(struct pool *pool, size_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    pool->stats.used_bytes -= bytes;
    pthread_mutex_unlock(&pool->lock);
}

struct pool_stats pool_stats(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_stats stats = pool->stats;
    pthread_mutex_unlock(&pool->lock);
    return stats;
}
