/* The part of a sweep that frees room in one shard. */
#pragma once

#include "store/upkeep/key_set.h"

/* Deletes the groups with these keys, and frees what no row points to in the shard's packs. The
 * caller holds the store's lock. */
enum status shard_sweep(const struct store *store, struct db *shard, struct key_set *dead,
                        struct error *err);
