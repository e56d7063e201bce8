/* A key set is an array, which is sorted once and then searched by bisection. */
#include "store/upkeep/key_set.h"

#include "store/core/disk_reserve.h"

#include <assert.h>
#include <stdlib.h>

enum { KEYS_PER_COMMIT = 1 << 13 };

void key_set_add(struct key_set *set, const char *key)
{
    const struct bytes *keys = &set->keys;
    set->is_sorted = false;
    if (!keys->size || memcmp(keys->data + keys->size - set->key_size, key, set->key_size) != 0)
        bytes_put(&set->keys, key, set->key_size);
}

static int compare_keys(const void *a, const void *b, void *size)
{
    return memcmp(a, b, *(size_t *)size);
}

enum status key_set_sort(struct key_set *set, struct error *err)
{
    if (set->keys.size)
        qsort_r(set->keys.data, set->keys.size / set->key_size, set->key_size, compare_keys,
                &set->key_size);
    set->is_sorted = true;
    return bytes_status(&set->keys, err);
}

bool key_set_has(const struct key_set *set, const char *key)
{
    assert(set->is_sorted);
    for (size_t low = 0, high = set->keys.size / set->key_size; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = memcmp(set->keys.data + middle * set->key_size, key, set->key_size);
        if (!order)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

struct key_deletion {
    unsigned table;
    size_t key_size;
    struct view keys;
};

static enum status delete_keys(struct txn *txn, void *context, struct error *err)
{
    const struct key_deletion *deletion = context;
    for (size_t at = 0; at < deletion->keys.size; at += deletion->key_size)
        TRY(table_delete(txn, deletion->table,
                         (struct view){deletion->keys.data + at, deletion->key_size}, err));
    return STATUS_OK;
}

enum status key_set_delete(struct key_set *set, const struct store *store, struct db *db,
                           unsigned table, struct error *err)
{
    size_t count = KEYS_PER_COMMIT;
    TRY(key_set_sort(set, err));
    for (struct view rest = bytes_view(&set->keys); rest.size;) {
        size_t size = count * set->key_size < rest.size ? count * set->key_size : rest.size;
        struct key_deletion deletion = {table, set->key_size, {rest.data, size}};
        enum status status = disk_reserve_write(store, db, delete_keys, &deletion, err);
        if (status == STATUS_OK)
            rest = view_after(rest, size);
        else if (status == STATUS_DISK_FULL && count >= 4)
            count /= 4; /* a smaller transaction copies fewer pages */
        else
            return status;
    }
    return STATUS_OK;
}
