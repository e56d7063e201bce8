/* Reads and writes TABLE_GROWTH. */
#include "store/frames/catalog/growth.h"

#include "store/core/id_key.h"

#include <assert.h>

enum status growth_add_step(struct txn *txn, const struct trajectory *trajectory, uint32_t number,
                            struct error *err)
{
    assert(number > trajectory->id && number > trajectory->last_step);
    struct id_key key;
    struct bytes value = {0};
    bytes_put_varint(&value, trajectory->last_step);
    bytes_put_varint(&value, trajectory->frames);
    bytes_put_view(&value, hash_view(&trajectory->version));
    return table_put_built(txn, TABLE_GROWTH, key_of_id(&key, number), &value, err);
}

enum status growth_find_step(struct txn *txn, uint32_t number, struct growth_step *step,
                             struct error *err)
{
    struct id_key key;
    struct reader in = {0};
    enum status status = table_get(txn, TABLE_GROWTH, key_of_id(&key, number), &in.rest, err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    step->number = number;
    step->previous = (uint32_t)reader_varint(&in);
    step->frames_before = reader_varint(&in);
    reader_copy(&in, &step->version_before, sizeof step->version_before);
    in.failed |= step->previous >= number;
    return reader_status(&in, "the record of a trajectory's growth", err);
}

enum status growth_newest_step(struct txn *txn, uint32_t *number, struct error *err)
{
    struct id_key key;
    struct view found, value;
    enum status status =
        table_floor(txn, TABLE_GROWTH, key_of_id(&key, UINT32_MAX), 0, &found, &value, err);
    *number = status == STATUS_OK ? id_in_key(found.data) : 0;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Any steps before a damaged one stay, and do no harm. */
enum status growth_remove_steps(struct txn *txn, uint32_t last, struct error *err)
{
    struct growth_step step;
    struct id_key key;
    for (uint32_t number = last; number;) {
        enum status status = growth_find_step(txn, number, &step, err);
        if (status != STATUS_OK && status != STATUS_DAMAGED)
            return status;
        TRY(table_delete(txn, TABLE_GROWTH, key_of_id(&key, number), err));
        number = status == STATUS_OK ? step.previous : 0;
    }
    return STATUS_OK;
}

enum status growth_frames_of_version(struct txn *txn, const struct trajectory *trajectory,
                                     struct hash version, uint64_t *frames, struct error *err)
{
    struct growth_step step = {.previous = trajectory->last_step,
                               .frames_before = trajectory->frames,
                               .version_before = trajectory->version};
    while (!hash_equals(step.version_before, version)) {
        if (!step.previous)
            return error_set(err, STATUS_CONFLICT,
                             "\"%.*s\" does not have that version, and has not grown from it; "
                             "start again from the current one",
                             VIEW_ARGS(trajectory->name));
        TRY(growth_find_step(txn, step.previous, &step, err));
    }
    *frames = step.frames_before;
    return STATUS_OK;
}

enum status growth_order_of_frame(struct txn *txn, const struct trajectory *trajectory,
                                  uint64_t frame, uint32_t *order, struct error *err)
{
    struct growth_step step = {.previous = trajectory->last_step, .frames_before = UINT64_MAX};
    while (step.previous && step.frames_before > frame)
        TRY(growth_find_step(txn, step.previous, &step, err));
    *order = step.frames_before > frame ? trajectory->id : step.number;
    return STATUS_OK;
}

enum status growth_check(struct txn *txn, const struct trajectory *trajectory, struct error *err)
{
    struct growth_step step = {.previous = trajectory->last_step,
                               .frames_before = trajectory->frames};
    while (step.previous) {
        uint64_t frames_after = step.frames_before;
        TRY(growth_find_step(txn, step.previous, &step, err));
        if (step.number <= trajectory->id || !step.frames_before ||
            step.frames_before > frames_after)
            return error_set(err, STATUS_DAMAGED, "the steps of its growth are out of order");
    }
    return STATUS_OK;
}
