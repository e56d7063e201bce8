/* A sample cache on disk: one LMDB environment in the store's caches/ folder. */
#pragma once

#include "base/arena.h"
#include "store/core/store.h"

#define CACHE_FOLDER "caches"

enum { CACHE_TABLE_STATE, CACHE_TABLE_SAMPLES, CACHE_TABLES };
enum { CACHE_FILE_NAME_SIZE = 48 };

/* Borrows its strings. */
struct cache_settings {
    const char *name;
    const char *config;
    uint64_t max_bytes;        /* 0 for no limit */
    uint64_t expected_samples; /* 0 if unknown */
};

struct cache_counts {
    uint64_t samples;
    uint64_t bytes;
    uint64_t offers; /* stored or not; with their bytes they give the mean size */
    uint64_t offered_bytes;
    uint64_t hits;
    uint64_t misses;
};

/* The file of a cache of any name, as a path in the store: "caches/HASH.mdb". */
void cache_file_name(const char *cache, char file[CACHE_FILE_NAME_SIZE]);

/* The files of all the store's caches, in that form. Any process may call this and the next two. */
enum status cache_file_list(const struct store *store, struct arena *arena, const char ***files,
                            size_t *count, struct error *err);

/* Opens one, also while a server replaces or deletes it; then a transaction on it is a consistent
 * snapshot. STATUS_NOT_FOUND if it has been deleted. */
enum status cache_file_open(const struct store *store, const char *file, struct db **db,
                            struct error *err);

/* Writes a snapshot of every cache into another store, of which only the path is used. */
enum status cache_file_copy_all(const struct store *store, const struct store *copy,
                                struct error *err);

/* The strings are valid as long as `txn`. */
enum status cache_file_read(struct txn *txn, struct cache_settings *settings,
                            struct cache_counts *counts, struct error *err);
enum status cache_file_put_settings(struct txn *txn, const struct cache_settings *settings,
                                    struct error *err);
enum status cache_file_put_counts(struct txn *txn, const struct cache_counts *counts,
                                  struct error *err);

/* Makes the cache's file anew, and puts it in place of any other in one step. It takes the samples
 * of `old`, which may be NULL, in order of rank for as long as they fit in `room`, and sets the
 * samples and bytes of `counts`. `*db` is set once the file is in place, even on a failure. */
enum status cache_file_replace(const struct store *store, const struct cache_settings *settings,
                               struct db *old, uint64_t room, struct cache_counts *counts,
                               struct db **db, struct error *err);

enum status cache_file_remove(const struct store *store, const char *cache, struct error *err);

/* Removes what a crash left of files being made. Only the caches' owner may call it. */
void cache_file_remove_drafts(const struct store *store);

/* A key's place in the queue for admission, spread evenly over all 64-bit numbers. */
uint64_t sample_rank(uint64_t key);

/* The key of a sample's record, which sorts by rank. */
struct sample_key {
    char bytes[16];
};

struct view sample_key_of(uint64_t key, struct sample_key *buffer);

/* What a compressed value takes in the file. */
uint64_t sample_cost(size_t size);
