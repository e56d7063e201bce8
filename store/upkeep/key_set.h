/* Keys of one size, gathered to be looked up or deleted. */
#pragma once

#include "store/core/store.h"

/* Start one as `{key_size}`, and close `keys`. */
struct key_set {
    size_t key_size;
    struct bytes keys;
    bool is_sorted;
};

/* Takes the first `key_size` bytes, unless they are the same as the last key's. */
void key_set_add(struct key_set *set, const char *key);

/* Call it between adding and looking up. It reports a failure to add. */
enum status key_set_sort(struct key_set *set, struct error *err);
bool key_set_has(const struct key_set *set, const char *key);

/* Sorts the keys and deletes them from a table, in transactions that are small enough for the room
 * left on the disk. */
enum status key_set_delete(struct key_set *set, const struct store *store, struct db *db,
                           unsigned table, struct error *err);
