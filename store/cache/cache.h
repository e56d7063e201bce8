/* One sample cache. Any thread may use it while it is attached to its file.
 *
 * New samples wait in memory, and go to the file together in one synced transaction. That costs one
 * sync for many, and unlike unsynced commits it cannot harm what the file held before. */
#pragma once

#include "store/cache/cache_file.h"
#include "store/cache/sample_codec.h"

/* What all caches share. */
struct cache_shared {
    const struct store *store;
    uint64_t cap; /* on every max_bytes; 0 for none */
    struct sample_codec codec;
};

struct cache;

/* Makes a detached cache from what its file holds. */
enum status cache_open(struct cache_shared *shared, const struct cache_settings *settings,
                       const struct cache_counts *counts, struct cache **opened, struct error *err);

/* Accepts NULL. Samples that still wait are lost. */
void cache_close(struct cache *cache);

/* Only an attached cache holds descriptors and address space. No other thread may use the cache
 * during these, except to describe it. Detaching saves the samples that wait. */
enum status cache_attach(struct cache *cache, struct error *err);
void cache_detach(struct cache *cache);

const char *cache_name(const struct cache *cache);

/* Valid during the call that is given it. */
struct cache_description {
    struct cache_settings settings; /* with max_bytes as the cap leaves it */
    struct cache_counts counts;
    const char *error; /* why it has stopped storing, or NULL */
};

typedef void cache_describe_fn(void *state, const struct cache_description *description);

/* Works on a detached cache too. */
void cache_describe(struct cache *cache, cache_describe_fn *describe, void *state);

/* Another config empties it. A limit below what it holds drops the samples of the highest rank. */
enum status cache_configure(struct cache *cache, const struct cache_settings *settings,
                            struct error *err);

/* Applies a cap that is lower than when the samples were stored. A failure stops the cache. */
void cache_trim(struct cache *cache);

enum cache_outcome { CACHE_STORED, CACHE_NOT_ADMITTED, CACHE_FULL, CACHE_IO_ERROR };

/* In these two, a `config` that is neither NULL nor the cache's is STATUS_CONFLICT. A sample that
 * is not stored leaves its key as it was. */
enum status cache_put(struct cache *cache, const char *config, uint64_t key, struct view sample,
                      enum cache_outcome *outcome, struct error *err);

/* Appends the sample to `out`, as sample_codec_decompress() does; STATUS_NOT_FOUND on a miss. */
enum status cache_get(struct cache *cache, const char *config, uint64_t key, struct bytes *out,
                      struct error *err);

/* Succeeds once every sample that was stored is on disk. */
enum status cache_flush(struct cache *cache, struct error *err);

/* Saves the samples that wait or, if the cache is being written, has its writer do so. */
void cache_sync(struct cache *cache);
