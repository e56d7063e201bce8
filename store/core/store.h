/* A store on disk: the catalog, and the shards that hold the groups of frames. */
#pragma once

#include "base/hash.h"
#include "store/core/db.h"

#include <limits.h>

enum { STORE_FORMAT = 1, STORE_DEFAULT_SHARDS = 4, STORE_MAX_SHARDS = 64 };

/* The catalog's tables. The file named beside each owns its records. */
enum catalog_table {
    TABLE_COUNTERS,       /* counters.c */
    TABLE_MODELS,         /* registry.c */
    TABLE_MODEL_DETAILS,  /* registry.c */
    TABLE_TENSORS,        /* registry.c */
    TABLE_TRAJECTORIES,   /* trajectory.c */
    TABLE_TRAJECTORY_IDS, /* trajectory.c */
    TABLE_GROUP_REFS,     /* trajectory.c */
    TABLE_COLUMNS,        /* trajectory.c */
    TABLE_FRAME_HASHES,   /* hash_index.c */
    TABLE_SOURCES,        /* source.c */
    TABLE_JOBS,           /* job.c */
    TABLE_JOB_FILES,      /* job.c */
    CATALOG_TABLES,
};

extern const char *const CATALOG_NAMES[CATALOG_TABLES];

/* A shard's only table: a group's key, to the group. */
enum { TABLE_GROUPS };

/* Does not change once open, so any thread may use it. */
struct store {
    char path[PATH_MAX]; /* absolute, without links */
    struct db *catalog;
    struct db *shards[STORE_MAX_SHARDS];
    unsigned shard_count;
    int host_lock; /* see host_lock.h; valid once `path` is set */
};

/* Opens the store, creating it if the folder has none. `shards` of 0 takes the store's own count,
 * or the default; another count than the store's is an error. A newer format is refused before
 * anything is touched. Leaves `store` closed on failure. */
enum status store_open(const char *path, unsigned shards, struct store *store, struct error *err);
enum status store_open_existing(const char *path, struct store *store, struct error *err);
enum status store_check_exists(const char *path, struct error *err);
void store_close(struct store *store);

/* The last step in making a store, which says that the folder's other files are complete. */
enum status store_write_format(const char *path, unsigned shards, struct error *err);

/* The index of the shard that holds a group. */
unsigned shard_of_key(struct hash key, unsigned shard_count);

static inline unsigned store_shard_of(const struct store *store, struct hash key)
{
    return shard_of_key(key, store->shard_count);
}

/* The path of something inside the store. */
enum status store_path(const struct store *store, const char *name, char path[PATH_MAX],
                       struct error *err);

/* Takes the lock that one ingest or sweep at a time holds. Closing `*fd` releases it. The first
 * waits for it, and the second is STATUS_BUSY instead. */
enum status store_lock(const struct store *store, int *fd, struct error *err);
enum status store_try_lock(const struct store *store, int *fd, struct error *err);

/* The folder for the temporary files of whoever holds the store's lock. */
#define STORE_SCRATCH "scratch"

/* Leaves that folder there and empty. */
enum status store_clear_scratch(const struct store *store, struct error *err);

/* Takes `count` consecutive numbers from a named counter in the catalog. Numbers start at 1, fit
 * in 32 bits, and are never given twice. */
enum status store_take_ids(struct txn *txn, const char *counter, uint32_t count, uint32_t *first,
                           struct error *err);

/* Counts the events that may have left garbage since the last sweep. A job adds one when it starts,
 * and takes it back if it publishes all that it wrote. */
enum status store_garbage(struct txn *txn, uint64_t *count, struct error *err);
enum status store_add_garbage(struct txn *txn, int64_t count, struct error *err);
