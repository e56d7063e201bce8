/* A store on disk: the catalog, and the shards that hold the groups of frames. */
#pragma once

#include "base/hash.h"
#include "store/core/db.h"

#include <limits.h>

enum { STORE_FORMAT = 2, STORE_DEFAULT_SHARDS = 4, STORE_MAX_SHARDS = 64 };

/* The catalog's tables. The file named beside each owns its records. A new one goes at the end, and
 * into CATALOG_NAMES; a store that lacks it gets it when it is opened. */
enum catalog_table {
    TABLE_COUNTERS,       /* counters.c */
    TABLE_MODELS,         /* registry.c */
    TABLE_MODEL_DETAILS,  /* registry.c */
    TABLE_TENSORS,        /* registry.c */
    TABLE_TRAJECTORIES,   /* trajectory.c */
    TABLE_TRAJECTORY_IDS, /* trajectory.c */
    TABLE_GROUP_REFS,     /* trajectory.c */
    TABLE_COLUMNS,        /* trajectory.c */
    TABLE_FRAME_HASHES,   /* hash_index.c; only format 1 wrote it */
    TABLE_SOURCES,        /* source.c */
    TABLE_JOBS,           /* job.c */
    TABLE_JOB_FILES,      /* job.c */
    TABLE_PENDING_JOBS,   /* job.c */
    TABLE_RETIRED,        /* trajectory.c */
    TABLE_DATASETS,       /* dataset.c */
    TABLE_DATASET_FRAMES, /* dataset.c */
    TABLE_DATASET_HOLDS,  /* dataset.c */
    TABLE_GROWTH,         /* growth.c */
    TABLE_HASH_RUNS,      /* hash_index.c and hash_run.c */
    TABLE_FRAME_ENDS,     /* frame_end.c */
    CATALOG_TABLES,
};

extern const char *const CATALOG_NAMES[CATALOG_TABLES];

/* A shard's tables, which shard_groups.c owns. The first has one row for each group. */
enum { TABLE_GROUPS, TABLE_PACKS, SHARD_TABLES };

/* Does not change once open, so any thread may use it. */
struct store {
    char path[PATH_MAX]; /* absolute, without links */
    struct db *catalog;
    struct db *shards[STORE_MAX_SHARDS];
    unsigned shard_count;
    unsigned format;
    unsigned migrating_from; /* the format that its catalog may still have; 0 for none */
    int host_lock;           /* see host_lock.h; valid once `path` is set */
};

/* Opens the store, creating it if the folder has none. `shards` of 0 takes the store's own count,
 * or the default; another count than the store's is an error. Any other format is refused
 * before anything is touched, so call migrate_store() first. Leaves `store` closed on failure. */
enum status store_open(const char *path, unsigned shards, struct store *store, struct error *err);
enum status store_open_existing(const char *path, struct store *store, struct error *err);

/* For reading only. Takes an older format too, where the tables that it lacks read as empty. */
enum status store_open_as_is(const char *path, struct store *store, struct error *err);

typedef enum status migration_fn(struct store *store, void *context, struct error *err);

/* If the folder has a store of an older format, or one whose migration was cut short, opens it as
 * it is and calls `migrate`, while other processes wait to open it. STATUS_CONFLICT if one has it
 * open already. */
enum status store_with_old_format(const char *path, migration_fn *migrate, void *context,
                                  struct error *err);

/* The error for a store that cannot migrate yet. */
enum status store_is_in_use(const struct store *store, struct error *err);

enum status store_check_exists(const char *path, struct error *err);
void store_close(struct store *store);

/* Writes `format`, `migrating_from` and `shard_count` down. It is the last step in making a store,
 * and says that the folder's other files are complete. */
enum status store_write_format(const struct store *store, struct error *err);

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

/* The last number that the counter gave, or 0. */
enum status store_last_id(struct txn *txn, const char *counter, uint32_t *id, struct error *err);

/* Counts the events that may have left garbage since the last sweep. A job adds one when it starts,
 * and takes it back if it publishes all that it wrote. */
enum status store_garbage(struct txn *txn, uint64_t *count, struct error *err);
enum status store_add_garbage(struct txn *txn, int64_t count, struct error *err);
