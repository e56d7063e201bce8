/* A little disk that the store keeps back, since LMDB needs room even to delete. */
#pragma once

#include "store/core/store.h"

/* Takes as much of the reserve as the disk can spare. STATUS_DISK_FULL if that is too little to be
 * of use, and then nothing should be added to the store. */
enum status disk_reserve_restore(const struct store *store, struct error *err);

/* What deleting frees stays inside LMDB's files, where neither the reserve, an upload nor another
 * of those files can use it. This gives it back to the disk, and refills the reserve. It waits for
 * the writers of the catalog and the shards, as all below may, so the caller must not be one. */
void disk_reserve_reclaim(const struct store *store);

/* Whether the disk is nearly full. */
bool disk_is_low(const struct store *store);

/* Before a job: reclaims if the disk is nearly full, and fails as disk_reserve_restore() does. */
enum status disk_reserve_prepare(const struct store *store, struct error *err);

/* Writes to a file in the store, and reclaims if the disk is full. */
enum status disk_reserve_append(const struct store *store, int fd, struct view data,
                                struct error *err);

/* Gives up a little of it, for a file that a job cannot start without. Fails as the above does. */
enum status disk_reserve_lend(const struct store *store, struct error *err);

typedef enum status change_fn(struct txn *txn, void *context, struct error *err);

/* Makes a change that frees space, or ends a job, in a transaction of its own. On a full disk it
 * gives up the reserve and calls `change` again. */
enum status disk_reserve_write(const struct store *store, struct db *db, change_fn *change,
                               void *context, struct error *err);
