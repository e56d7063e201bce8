/* The path from a frame's index to its text or arrays:
 *
 *     trajectory, index --catalog--> group's key --shard--> stored group --decoder--> frame
 *
 * The latest group stays loaded, so that its other frames need only the last step. */
#include "store/frames/catalog/frame_reader.h"

#include "store/frames/catalog/frame_end.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/catalog/shard_groups.h"
#include "store/frames/formats/frame_convert.h"

#include <assert.h>
#include <inttypes.h>

/* The memory that a frame takes, as measured with both formats and with short and long lines. */
enum { COPIES_OF_TEXT = 4, BYTES_PER_ATOM = 192, SMALL_FRAME_BYTES = 64 * 1024 };
enum { BYTES_PER_NUMBER = 16, BYTES_PER_WORD = 40 }; /* of a further per-atom array */
enum { LARGE_GROUP_BYTES = 8 << 20 };

void frame_reader_close(struct frame_reader *reader)
{
    if (reader->decoder)
        group_decoder_close(reader->decoder);
    for (size_t i = 0; i < COUNT_OF(reader->shards); i++)
        txn_close(&reader->shards[i]);
    reader->decoder = NULL;
    reader->id = 0;
}

void frame_reader_pause(struct frame_reader *reader)
{
    for (size_t i = 0; i < reader->store->shard_count; i++)
        txn_close(&reader->shards[i]);
    txn_close(reader->catalog);
    reader->must_refetch = true;
    reader->trajectory.id = reader->columns_id = 0;
}

enum status frame_reader_resume(struct frame_reader *reader, struct error *err)
{
    assert(!reader->catalog->handle);
    return txn_read(reader->store->catalog, reader->catalog, err);
}

static enum status fetch_group(struct frame_reader *reader, struct hash key, struct view *stored,
                               struct error *err)
{
    unsigned shard = store_shard_of(reader->store, key);
    struct txn *txn = &reader->shards[shard];
    if (!txn->handle)
        TRY(txn_read(reader->store->shards[shard], txn, err));
    enum status status = shard_group_find(txn, key, stored, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_DAMAGED, "shard %u has lost its group", shard);
    return status;
}

static size_t bytes_per_atom(const struct columns *columns, size_t at)
{
    size_t bytes = BYTES_PER_ATOM;
    struct column column;
    for (struct view rest = columns->entries; columns_next(columns, &rest, &column);)
        if (column.kind >= COLUMN_ARRAY && column_has(&column, at))
            bytes += (column.kind == COLUMN_ARRAY ? BYTES_PER_NUMBER : BYTES_PER_WORD) *
                     (size_t)column_number(&column, at);
    return bytes;
}

/* `at` counts from the start of the reader's group. */
static enum status reserve_frame(struct frame_reader *reader, const struct trajectory *trajectory,
                                 size_t at, uint64_t text_bytes, struct error *err)
{
    size_t bytes = group_template_bytes(reader->decoder) + COPIES_OF_TEXT * text_bytes;
    if (text_bytes > SMALL_FRAME_BYTES) {
        struct column_group group;
        TRY(column_group_read(reader->catalog, trajectory->id, trajectory->name,
                              reader->group.first_frame, &group, err));
        struct column natoms = columns_find(&group.columns, COLUMN_NATOMS, view_of(""));
        if (at < group.columns.frames)
            bytes += bytes_per_atom(&group.columns, at) * (size_t)column_number(&natoms, at);
    }
    return reader->reserve(reader->owner, bytes, err);
}

static enum status load_group(struct frame_reader *reader, const struct trajectory *trajectory,
                              uint64_t index, struct error *err)
{
    struct view stored;
    struct hash loaded_key = reader->group.key;
    bool is_loaded = reader->id == trajectory->id;
    if (is_loaded && !reader->must_refetch &&
        index - reader->group.first_frame < reader->group.frames)
        return STATUS_OK;
    reader->id = 0;
    reader->must_refetch = false;
    if (!reader->decoder)
        TRY(group_decoder_open(&reader->decoder, err));
    TRY(trajectory_group_of_frame(reader->catalog, trajectory, index, &reader->group, err));
    TRY(fetch_group(reader, reader->group.key, &stored, err));
    /* A group that lies where it did needs no unpacking. A large one never moves, and would
     * otherwise be unpacked for each window of a reply. */
    if (is_loaded && hash_equals(loaded_key, reader->group.key) &&
        stored.data == reader->stored.data && stored.size == reader->stored.size) {
        reader->id = trajectory->id;
        return STATUS_OK;
    }
    reader->stored = stored;
    /* Loading may unpack all of its text. */
    if (reader->reserve && reader->group.bytes > LARGE_GROUP_BYTES)
        TRY(reserve_frame(reader, trajectory, reader->group.frames - 1, reader->group.bytes, err));
    TRY(group_load(reader->decoder, reader->group.key, stored, err));
    reader->id = trajectory->id;
    return STATUS_OK;
}

static enum status turn_to(struct frame_reader *reader, const struct trajectory *trajectory,
                           uint64_t index, struct error *err)
{
    TRY(load_group(reader, trajectory, index, err));
    size_t at = index - reader->group.first_frame;
    if (!reader->reserve)
        return STATUS_OK;
    return reserve_frame(reader, trajectory, at, group_frame_bytes(reader->decoder, at), err);
}

enum status frame_blame(const struct trajectory *trajectory, uint64_t index, enum status status,
                        struct error *err)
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
    return frame_blame(trajectory, index, status, err);
}

enum status frame_reader_arrays(struct frame_reader *reader, const struct trajectory *trajectory,
                                uint64_t index, struct arena *arena, struct frame *frame,
                                struct error *err)
{
    enum status status = turn_to(reader, trajectory, index, err);
    if (status == STATUS_OK)
        status = group_frame(reader->decoder, &trajectory->reading,
                             index - reader->group.first_frame, arena, frame, err);
    return frame_blame(trajectory, index, status, err);
}

enum status frame_reader_trajectory(struct frame_reader *reader, uint32_t id,
                                    const struct trajectory **trajectory, struct error *err)
{
    *trajectory = &reader->trajectory;
    if (reader->trajectory.id == id)
        return STATUS_OK;
    enum status status = trajectory_find_kept(reader->catalog, id, &reader->trajectory, err);
    if (status != STATUS_OK)
        reader->trajectory.id = 0;
    return status;
}

enum status column_group_read(struct txn *catalog, uint32_t id, struct view name,
                              uint64_t first_frame, struct column_group *group, struct error *err)
{
    struct view packed;
    *group = (struct column_group){name, first_frame};
    enum status status = trajectory_columns(catalog, id, first_frame, &packed, err);
    if (status == STATUS_OK)
        status = columns_unpack(packed, &group->columns, err);
    return status == STATUS_OK ? status : error_context(err, "\"%.*s\"", VIEW_ARGS(name));
}

static bool has_grown_since(const struct trajectory *trajectory, struct frame_place place)
{
    return place.frozen_at && trajectory->last_step >= place.frozen_at;
}

static enum status restore_hashes(struct frame_reader *reader, struct frame_place place,
                                  struct error *err)
{
    struct columns *columns = &reader->columns.columns;
    for (size_t i = 0; i < columns->frames; i++)
        reader->frozen_hashes[i] = columns_hash(columns, i);
    columns->hashes = (const char *)reader->frozen_hashes;
    place.frame = reader->columns.first_frame;
    return frame_end_restore_hashes(reader->catalog, place, reader->frozen_hashes, columns->frames,
                                    err);
}

enum status frame_reader_columns(struct frame_reader *reader, struct frame_place place,
                                 const struct column_group **group, struct error *err)
{
    const struct trajectory *trajectory;
    struct group_ref ref;
    *group = &reader->columns;
    if (reader->columns_id == place.id &&
        place.frame - reader->columns.first_frame < reader->columns.columns.frames)
        return STATUS_OK;
    reader->columns_id = 0;
    TRY(frame_reader_trajectory(reader, place.id, &trajectory, err));
    TRY(trajectory_group_of_frame(reader->catalog, trajectory, place.frame, &ref, err));
    TRY(column_group_read(reader->catalog, place.id, trajectory->name, ref.first_frame,
                          &reader->columns, err));
    if (has_grown_since(trajectory, place))
        TRY(restore_hashes(reader, place, err));
    reader->columns_id = place.id;
    return STATUS_OK;
}

static enum status read_frozen_text(struct frame_reader *reader,
                                    const struct trajectory *trajectory, struct frame_place place,
                                    struct bytes *text, struct error *err)
{
    size_t start = text->size;
    TRY(frame_reader_text(reader, trajectory, place.frame, text, err));
    if (!has_grown_since(trajectory, place))
        return STATUS_OK;
    enum status status = frame_end_restore_text(reader->catalog, place, text, start, err);
    return frame_blame(trajectory, place.frame, status, err);
}

enum status frame_reader_write(struct frame_reader *reader, struct frame_place place,
                               enum frame_format_id format, struct arena *scratch,
                               struct bytes *text, struct error *err)
{
    const struct trajectory *trajectory;
    struct frame frame;
    TRY(frame_reader_trajectory(reader, place.id, &trajectory, err));
    if (trajectory->reading.format == format)
        return read_frozen_text(reader, trajectory, place, text, err);
    TRY(frame_reader_arrays(reader, trajectory, place.frame, scratch, &frame, err));
    enum status status = frame_convert(&frame, &trajectory->reading, format, scratch, text, err);
    return frame_blame(trajectory, place.frame, status, err);
}

enum status frame_reader_normalize(struct frame_reader *reader, struct frame_place place,
                                   const char *label_prefix, struct arena *scratch,
                                   struct bytes *text, struct error *err)
{
    const struct trajectory *trajectory;
    struct frame frame;
    TRY(frame_reader_trajectory(reader, place.id, &trajectory, err));
    TRY(frame_reader_arrays(reader, trajectory, place.frame, scratch, &frame, err));
    enum status status = frame_normalize(&frame, &trajectory->reading, label_prefix,
                                         trajectory->name, place.frame, scratch, text, err);
    return frame_blame(trajectory, place.frame, status, err);
}

enum status frame_index_resolve(int64_t index, struct view name, uint64_t frames,
                                uint64_t *from_start, struct error *err)
{
    *from_start = (uint64_t)index + (index < 0 ? frames : 0);
    if (*from_start < frames)
        return STATUS_OK;
    return error_set(err, STATUS_NOT_FOUND,
                     "\"%.*s\" has no such frame; give an index from 0 to %" PRIu64
                     ", or from -%" PRIu64 " to -1",
                     VIEW_ARGS(name), frames - 1, frames);
}

enum status frame_find_index(struct txn *catalog, int64_t index, struct frame_address *address,
                             struct error *err)
{
    const struct trajectory *trajectory = &address->trajectory;
    struct group_ref ref;
    struct column_group group;
    TRY(frame_index_resolve(index, trajectory->name, trajectory->frames, &address->index, err));
    TRY(trajectory_group_of_frame(catalog, trajectory, address->index, &ref, err));
    TRY(column_group_read(catalog, trajectory->id, trajectory->name, ref.first_frame, &group, err));
    address->hash = columns_hash(&group.columns, address->index - group.first_frame);
    return STATUS_OK;
}

struct wanted_frame {
    struct txn *catalog;
    struct hash hash;
    struct frame_address *address;
    bool has_address;
};

/* Whether `copy` was ingested before the best one so far. This walks their steps of growth, which a
 * frame without copies is spared. */
static enum status is_earlier(const struct wanted_frame *wanted, const struct frame_address *copy,
                              uint32_t *highest_id, bool *earlier, struct error *err)
{
    const struct frame_address *best = wanted->address;
    uint32_t order, best_order;
    TRY(growth_order_of_frame(wanted->catalog, &copy->trajectory, copy->index, &order, err));
    TRY(growth_order_of_frame(wanted->catalog, &best->trajectory, best->index, &best_order, err));
    *earlier = order < best_order || (order == best_order && copy->index < best->index);
    *highest_id = *earlier ? order : best_order;
    return STATUS_OK;
}

/* The copy that was ingested first is the best. No frame came before its trajectory's id. */
static enum status confirm_hash(void *context, struct frame_place *place, uint32_t *highest_id,
                                struct error *err)
{
    struct wanted_frame *wanted = context;
    bool earlier = true;
    struct frame_address address;
    enum status status = trajectory_find_id(wanted->catalog, place->id, &address.trajectory, err);
    if (status == STATUS_NOT_FOUND)
        place->frame = UINT32_MAX;
    TRY(status);
    TRY(frame_find_index(wanted->catalog, (int64_t)place->frame, &address, err));
    if (!hash_equals(address.hash, wanted->hash))
        return STATUS_NOT_FOUND;
    place->frame = UINT32_MAX;
    if (wanted->has_address)
        TRY(is_earlier(wanted, &address, highest_id, &earlier, err));
    else
        *highest_id = address.trajectory.last_step ? address.trajectory.last_step : place->id;
    if (!earlier)
        return STATUS_NOT_FOUND;
    *wanted->address = address;
    wanted->has_address = true;
    return STATUS_OK;
}

enum status frame_find_hash(struct txn *catalog, struct hash hash, struct frame_address *address,
                            struct error *err)
{
    struct wanted_frame wanted = {catalog, hash, address};
    return hash_index_find(catalog, hash, confirm_hash, &wanted, err);
}
