/* A small direct-mapped cache of record addresses, one for each thread. */
#include "store/core/db_memo.h"

enum { SLOTS = 128, KEY_BYTES = 80 };

static _Thread_local struct db_memo_slot {
    struct db_memo_scope scope;
    struct view record;
    size_t key_size;
    char key[KEY_BYTES];
} slots[SLOTS];

struct view *db_memo_slot(struct db_memo_scope scope, struct view key, uint64_t key_hash)
{
    struct db_memo_slot *slot = &slots[(key_hash + scope.table) % SLOTS];
    if (key.size > KEY_BYTES)
        return NULL;
    if (memcmp(&slot->scope, &scope, sizeof scope) != 0 ||
        !view_equals((struct view){slot->key, slot->key_size}, key)) {
        slot->scope = scope;
        slot->record = (struct view){0};
        slot->key_size = key.size;
        memcpy(slot->key, key.data, key.size);
    }
    return &slot->record;
}
