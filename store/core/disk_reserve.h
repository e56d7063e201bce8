/* A little disk that the store keeps back, since LMDB needs room even to delete. */
#pragma once

#include "store/core/store.h"

/* Takes as much of the reserve as there is room for. STATUS_DISK_FULL if that is too little to be
 * of use, and then nothing should be added to the store. */
enum status disk_reserve_restore(const struct store *store, struct error *err);

/* Gives up a little of it, for a file that a job cannot start without. Fails as the above does. */
enum status disk_reserve_lend(const struct store *store, struct error *err);

typedef enum status change_fn(struct txn *txn, void *context, struct error *err);

/* Makes a change that frees space, or ends a job, in a transaction of its own. On a full disk it
 * gives up the reserve and calls `change` a second time. */
enum status disk_reserve_write(const struct store *store, struct db *db, change_fn *change,
                               void *context, struct error *err);
