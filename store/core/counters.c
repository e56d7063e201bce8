/* The catalog's counters, which store.h declares: the last id of each kind, and the garbage count.
 */
#include "store/core/store.h"

static const char GARBAGE[] = "garbage";

/* Each kind of id, and the tables whose keys start with those ids. */
static const struct {
    const char *counter;
    unsigned table;
} ID_TABLES[] = {
    {"job", TABLE_JOBS},
    {"model", TABLE_MODEL_DETAILS},
    {"trajectory", TABLE_GROUP_REFS},
    {"trajectory", TABLE_GROWTH},
};

/* A value for a damaged counter: for ids, the last one in use; for garbage, enough for a sweep. */
static enum status rebuild(struct txn *txn, const char *counter, uint64_t *value, struct error *err)
{
    static const char LAST_KEY[] = "\xff\xff\xff\xff";
    struct view key, ignored;
    *value = counter == GARBAGE ? 1 : 0;
    for (size_t i = 0; i < COUNT_OF(ID_TABLES); i++) {
        if (strcmp(ID_TABLES[i].counter, counter) != 0)
            continue;
        enum status status =
            table_floor(txn, ID_TABLES[i].table, view_of(LAST_KEY), 0, &key, &ignored, err);
        if (status == STATUS_NOT_FOUND)
            continue;
        TRY(status);
        uint64_t last = big_endian_load(key.data, sizeof(uint32_t));
        *value = last > *value ? last : *value;
    }
    return STATUS_OK;
}

static enum status get(struct txn *txn, const char *counter, uint64_t *value, struct error *err)
{
    struct reader stored = {0};
    enum status status = table_get(txn, TABLE_COUNTERS, view_of(counter), &stored.rest, err);
    *value = status == STATUS_OK ? reader_u64(&stored) : 0;
    /* Damage to its key makes a counter look absent, so an absent id counter is rebuilt too. */
    if (status == STATUS_DAMAGED || (status == STATUS_NOT_FOUND && counter != GARBAGE))
        return rebuild(txn, counter, value, err);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static enum status put(struct txn *txn, const char *counter, uint64_t value, struct error *err)
{
    return table_put(txn, TABLE_COUNTERS, view_of(counter),
                     (struct view){(const char *)&value, sizeof value}, err);
}

enum status store_take_ids(struct txn *txn, const char *counter, uint32_t count, uint32_t *first,
                           struct error *err)
{
    uint64_t last;
    TRY(get(txn, counter, &last, err));
    if (last + count >= UINT32_MAX)
        return error_set(err, STATUS_TOO_LARGE, "the store has used up its %s ids", counter);
    *first = (uint32_t)last + 1;
    return put(txn, counter, last + count, err);
}

enum status store_last_id(struct txn *txn, const char *counter, uint32_t *id, struct error *err)
{
    uint64_t last;
    TRY(get(txn, counter, &last, err));
    *id = (uint32_t)last;
    return STATUS_OK;
}

enum status store_garbage(struct txn *txn, uint64_t *count, struct error *err)
{
    return get(txn, GARBAGE, count, err);
}

enum status store_add_garbage(struct txn *txn, int64_t count, struct error *err)
{
    uint64_t before;
    TRY(get(txn, GARBAGE, &before, err));
    int64_t after = (int64_t)before + count;
    return put(txn, GARBAGE, after > 0 ? (uint64_t)after : 0, err);
}
