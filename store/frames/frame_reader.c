#include "store/frames/frame_reader.h"

#include "store/frames/columns.h"
#include "store/frames/hash_index.h"

#include <inttypes.h>

void frame_reader_close(struct frame_reader *reader)
{
    if (reader->decoder)
        group_decoder_close(reader->decoder);
    for (size_t i = 0; i < COUNT_OF(reader->shards); i++)
        txn_close(&reader->shards[i]);
    reader->decoder = NULL;
    reader->id = 0;
}

static enum status fetch_group(struct frame_reader *reader, struct hash key, struct view *stored,
                               struct error *err)
{
    unsigned shard = store_shard_of(reader->store, key);
    struct txn *txn = &reader->shards[shard];
    if (!txn->handle)
        TRY(txn_read(reader->store->shards[shard], txn, err));
    enum status status = table_get_unchecked(txn, TABLE_GROUPS, hash_view(&key), stored, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_DAMAGED, "shard %u has lost its group", shard);
    return status;
}

static enum status turn_to(struct frame_reader *reader, const struct trajectory *trajectory,
                           uint64_t index, struct error *err)
{
    struct view stored;
    if (reader->id == trajectory->id && index - reader->group.first_frame < reader->group.frames)
        return STATUS_OK;
    reader->id = 0;
    if (!reader->decoder)
        TRY(group_decoder_open(&reader->decoder, err));
    TRY(trajectory_group_of_frame(reader->catalog, trajectory, index, &reader->group, err));
    TRY(fetch_group(reader, reader->group.key, &stored, err));
    TRY(group_load(reader->decoder, reader->group.key, stored, err));
    reader->id = trajectory->id;
    return STATUS_OK;
}

static enum status name_frame(enum status status, const struct trajectory *trajectory,
                              uint64_t index, struct error *err)
{
    if (status == STATUS_OK)
        return status;
    return error_context(err, "frame %" PRIu64 " of \"%.*s\"", index, VIEW_ARGS(trajectory->name));
}

enum status frame_reader_text(struct frame_reader *reader, const struct trajectory *trajectory,
                              uint64_t index, struct bytes *text, struct error *err)
{
    enum status status = turn_to(reader, trajectory, index, err);
    if (status == STATUS_OK)
        status = group_frame_text(reader->decoder, index - reader->group.first_frame, text, err);
    return name_frame(status, trajectory, index, err);
}

enum status frame_reader_arrays(struct frame_reader *reader, const struct trajectory *trajectory,
                                uint64_t index, struct arena *arena, struct frame *frame,
                                struct error *err)
{
    enum status status = turn_to(reader, trajectory, index, err);
    if (status == STATUS_OK)
        status = group_frame(reader->decoder, &trajectory->reading,
                             index - reader->group.first_frame, arena, frame, err);
    return name_frame(status, trajectory, index, err);
}

enum status frame_find_index(struct txn *catalog, int64_t index, struct frame_address *address,
                             struct error *err)
{
    const struct trajectory *trajectory = &address->trajectory;
    struct group_ref group;
    struct view packed;
    struct columns columns;
    address->index = (uint64_t)index + (index < 0 ? trajectory->frames : 0);
    if (address->index >= trajectory->frames)
        return error_set(err, STATUS_NOT_FOUND,
                         "\"%.*s\" has no such frame; give an index from 0 to %" PRIu64
                         ", or from -%" PRIu64 " to -1",
                         VIEW_ARGS(trajectory->name), trajectory->frames - 1, trajectory->frames);
    TRY(trajectory_group_of_frame(catalog, trajectory, address->index, &group, err));
    TRY(trajectory_columns(catalog, trajectory->id, group.first_frame, &packed, err));
    TRY(columns_unpack(packed, &columns, err));
    address->hash = columns_hash(&columns, address->index - group.first_frame);
    return STATUS_OK;
}

enum status frame_find_hash(struct txn *catalog, struct hash hash, struct frame_address *address,
                            struct error *err)
{
    for (struct frame_place place = {0};;) {
        TRY(hash_index_next(catalog, hash, &place, err));
        enum status status = trajectory_find_id(catalog, place.id, &address->trajectory, err);
        if (status == STATUS_OK)
            status = frame_find_index(catalog, (int64_t)place.frame, address, err);
        if (status == STATUS_OK ? hash_equals(address->hash, hash) : status != STATUS_NOT_FOUND)
            return status;
    }
}
