/* The store's sample caches by name, of which only the latest used are attached to their files. */
#pragma once

#include "store/cache/cache.h"

#include <stdio.h>

enum { MAX_CACHES = 4096, MAX_ATTACHED_CACHES = 32 };

/* Any thread may use it. One process at a time owns a store's caches: the first to use them. For
 * another, every call is STATUS_CONFLICT. */
struct caches;

/* Touches nothing on disk until a cache is asked for. `cap` bounds every max_bytes, unless it is 0.
 * A file that cannot be read is reported to `log`, and passed over. */
enum status caches_open(const struct store *store, uint64_t cap, FILE *log, struct caches **caches,
                        struct error *err);

/* Saves every cache. Accepts NULL. Every lease must have ended. */
void caches_close(struct caches *caches);

/* False if the store has never had one. Asking does not take ownership. */
bool caches_exist(const struct caches *caches);

/* Lends an attached cache, which is not deleted meanwhile. Hold one at a time, and not for long. */
enum status caches_lease(struct caches *caches, const char *name, struct cache **cache,
                         struct error *err);
void caches_release(struct caches *caches, struct cache *cache);

/* Makes an empty cache, unless there is one of this name. */
enum status caches_create(struct caches *caches, const struct cache_settings *settings,
                          bool *created, struct error *err);
enum status caches_delete(struct caches *caches, const char *name, struct error *err);

/* Describes one, or with a NULL `name` all, in byte order of their names. `describe` must not use
 * the caches. */
enum status caches_describe(struct caches *caches, const char *name, cache_describe_fn *describe,
                            void *state, struct error *err);
