/* Frees what no name points to and no dataset holds: the records and groups of deleted and replaced
 * trajectories, and of jobs that failed. The store's files do not shrink, but later ingests use the
 * room. */
#pragma once

#include "store/core/store.h"

/* Whether there may be anything to free. */
bool sweep_is_due(const struct store *store);

/* The caller holds the store's lock. It costs nothing unless a sweep is due. Frames stay, and the
 * sweep stays due, while a reader in any process has a snapshot from before it began. A pinned
 * trajectory stays too, and a sweep is due again once its pin has gone. It can be killed at any
 * point, and works on a full disk. */
enum status sweep_store(const struct store *store, struct error *err);

/* Takes the lock and sweeps. If an ingest holds it this does nothing, as that sweeps when it ends.
 */
enum status sweep_unless_locked(const struct store *store, struct error *err);
