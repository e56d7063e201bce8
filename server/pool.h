/* The memory of request and reply bodies. Idle plus used bytes never pass the cap. */
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any thread may use it. */
struct pool;

struct pool_buffer {
    size_t capacity;
    struct pool_buffer *next; /* the pool's */
    alignas(64) char data[];
};

struct pool_stats {
    uint64_t hits;     /* takes served by an idle buffer */
    uint64_t misses;   /* takes that made a new one */
    uint64_t drops;    /* idle buffers freed to make room */
    uint64_t refusals; /* takes and charges that found no room */
    uint64_t idle_bytes;
    uint64_t used_bytes;
    uint64_t cap_bytes;
};

/* NULL if memory runs out. Everything must be given back before closing, which accepts NULL. */
struct pool *pool_open(size_t cap);
void pool_close(struct pool *pool);

/* Returns the smallest idle buffer of at least `bytes`, or a new one; NULL at the cap. To make room
 * it frees the largest idle buffers, until at most half the cap is idle and the new one fits.
 * The contents are unspecified. */
struct pool_buffer *pool_take(struct pool *pool, size_t bytes);

/* Accepts NULL. */
void pool_give(struct pool *pool, struct pool_buffer *buffer);

/* Counts memory that a library allocates for a body as used; false at the cap. */
bool pool_charge(struct pool *pool, size_t bytes);
void pool_refund(struct pool *pool, size_t bytes);

struct pool_stats pool_stats(struct pool *pool);
