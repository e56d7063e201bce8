/* Reads groups' rows under one id, and writes or removes them under another. */
#include "store/ingest/regroup.h"

#include "store/frames/catalog/frame_reader.h"

static enum status list_hashes(struct view packed, const struct group_target *target,
                               struct hash_index_writer *hashes, struct error *err)
{
    struct columns columns;
    TRY(columns_unpack(packed, &columns, err));
    for (size_t i = 0; i < columns.frames; i++)
        if (target->frame + i >= target->indexed_frames)
            hash_index_add(hashes, columns_hash(&columns, i), target->id, target->frame + i);
    return STATUS_OK;
}

static enum status add_rows(struct txn *txn, struct group_ref ref, struct view columns,
                            struct group_target *target, struct hash_index_writer *hashes,
                            struct error *err)
{
    TRY(list_hashes(columns, target, hashes, err));
    ref.first_frame = target->frame;
    ref.offset = target->offset;
    target->frame += ref.frames;
    target->offset += ref.bytes;
    return trajectory_add_group(txn, target->id, &ref, columns, err);
}

enum status regroup_add(struct txn *txn, struct group_ref ref, struct view columns,
                        struct group_target *target, struct error *err)
{
    struct hash_index_writer hashes = {0};
    enum status status = add_rows(txn, ref, columns, target, &hashes, err);
    if (status == STATUS_OK)
        status = hash_index_put_all(&hashes, txn, err);
    hash_index_writer_close(&hashes);
    return status;
}

static enum status copy_groups(struct txn *txn, const struct trajectory *from, uint64_t first,
                               uint64_t end, struct group_target *target, struct bytes *columns,
                               struct hash_index_writer *hashes, struct error *err)
{
    struct group_ref ref;
    struct view packed;
    for (uint64_t frame = first; frame < end; frame += ref.frames) {
        TRY(trajectory_group_of_frame(txn, from, frame, &ref, err));
        TRY(trajectory_columns(txn, trajectory_id_of_frame(from, frame), frame, &packed, err));
        bytes_clear(columns);
        bytes_put_view(columns, packed);
        TRY(bytes_status(columns, err));
        TRY(add_rows(txn, ref, bytes_view(columns), target, hashes, err));
        if (hash_index_is_full(hashes))
            TRY(hash_index_put_all(hashes, txn, err));
    }
    return hash_index_put_all(hashes, txn, err);
}

enum status regroup_copy(struct txn *txn, const struct trajectory *from, uint64_t first,
                         uint64_t end, struct group_target *target, struct error *err)
{
    struct hash_index_writer hashes = {0};
    struct bytes columns = {0};
    enum status status = copy_groups(txn, from, first, end, target, &columns, &hashes, err);
    bytes_close(&columns);
    hash_index_writer_close(&hashes);
    return status;
}

enum status regroup_remove(struct txn *txn, const struct trajectory *trajectory, uint64_t first,
                           struct error *err)
{
    struct group_ref ref;
    for (uint64_t frame = first; frame < trajectory->frames; frame += ref.frames) {
        TRY(trajectory_group_of_frame(txn, trajectory, frame, &ref, err));
        TRY(trajectory_remove_group(txn, trajectory->id, frame, err));
    }
    return STATUS_OK;
}

enum status regroup_frame_text(const struct store *store, struct txn *txn,
                               const struct trajectory *trajectory, uint64_t frame,
                               struct bytes *text, struct error *err)
{
    struct frame_reader reader = {.store = store, .catalog = txn};
    enum status status = frame_reader_text(&reader, trajectory, frame, text, err);
    frame_reader_close(&reader);
    return status == STATUS_OK ? bytes_status(text, err) : status;
}
