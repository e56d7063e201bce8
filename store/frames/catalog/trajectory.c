/* Encodes, finds and publishes the catalog's records of trajectories and of their groups. */
#include "store/frames/catalog/trajectory.h"

#include "store/core/id_key.h"

#include <inttypes.h>

static void encode(const struct trajectory *trajectory, struct bytes *out)
{
    bytes_put_varint(out, trajectory->id);
    bytes_put_view(out, hash_view(&trajectory->version));
    bytes_put_varint(out, trajectory->reading.format);
    bytes_put_varint(out, trajectory->reading.encoding);
    read_options_encode(&trajectory->reading.options, out);
    bytes_put_varint(out, trajectory->frames);
    bytes_put_varint(out, trajectory->bytes);
    bytes_put_varint(out, trajectory->stored_bytes);
    bytes_put_varint(out, trajectory->missing);
    bytes_put_string(out, view_of(trajectory->path));
    bytes_put_string(out, view_of(trajectory->source));
    bytes_put_string(out, trajectory->head);
    bytes_put_string(out, trajectory->tail);
    bytes_put_string(out, trajectory->warnings);
    bytes_put_varint(out, trajectory->last_step);
    bytes_put_varint(out, trajectory->first_id);
    bytes_put_varint(out, trajectory->finds_dialect);
}

enum status trajectory_decode(struct view key, struct view value, struct trajectory *trajectory,
                              struct error *err)
{
    struct reader in = {.rest = value};
    trajectory->name = key;
    trajectory->id = (uint32_t)reader_varint(&in);
    reader_copy(&in, &trajectory->version, sizeof trajectory->version);
    trajectory->reading.format = (enum frame_format_id)reader_varint(&in);
    trajectory->reading.encoding = (unsigned)reader_varint(&in);
    read_options_decode(&in, &trajectory->reading.options);
    trajectory->frames = reader_varint(&in);
    trajectory->bytes = reader_varint(&in);
    trajectory->stored_bytes = reader_varint(&in);
    trajectory->missing = reader_varint(&in);
    trajectory->path = reader_string(&in).data;
    trajectory->source = reader_string(&in).data;
    trajectory->head = reader_string(&in);
    trajectory->tail = reader_string(&in);
    trajectory->warnings = reader_string(&in);
    trajectory->last_step = in.rest.size ? (uint32_t)reader_varint(&in) : 0;
    trajectory->first_id = in.rest.size ? (uint32_t)reader_varint(&in) : 0;
    trajectory->finds_dialect = in.rest.size && reader_varint(&in);
    trajectory->base_frames = trajectory->base_id = 0;
    return reader_status(&in, "a trajectory's record", err);
}

enum status trajectory_find(struct txn *txn, struct view name, struct trajectory *trajectory,
                            struct error *err)
{
    struct view value;
    enum status status = table_get(txn, TABLE_TRAJECTORIES, name, &value, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "no trajectory is named \"%.*s\"", VIEW_ARGS(name));
    if (status != STATUS_OK)
        return error_context(err, "the trajectory \"%.*s\" must be ingested again",
                             VIEW_ARGS(name));
    return trajectory_decode(name, value, trajectory, err);
}

enum status trajectory_name_of(struct txn *txn, uint32_t id, struct view *name, struct error *err)
{
    struct id_key key;
    return table_get(txn, TABLE_TRAJECTORY_IDS, key_of_id(&key, id), name, err);
}

enum status trajectory_find_id(struct txn *txn, uint32_t id, struct trajectory *trajectory,
                               struct error *err)
{
    struct view name;
    TRY(trajectory_name_of(txn, id, &name, err));
    TRY(trajectory_find(txn, name, trajectory, err));
    return trajectory->id == id ? STATUS_OK
                                : error_set(err, STATUS_NOT_FOUND, "the id is not in use");
}

enum status trajectory_find_kept(struct txn *txn, uint32_t id, struct trajectory *trajectory,
                                 struct error *err)
{
    struct id_key key;
    struct reader in = {0};
    enum status status = trajectory_find_id(txn, id, trajectory, err);
    if (status != STATUS_NOT_FOUND)
        return status;
    status = table_get(txn, TABLE_RETIRED, key_of_id(&key, id), &in.rest, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_DAMAGED, "the catalog has lost trajectory %" PRIu32, id);
    TRY(status);
    struct view name = reader_string(&in);
    TRY(reader_status(&in, "a retired trajectory's record", err));
    return trajectory_decode(name, in.rest, trajectory, err);
}

/* Its steps of growth stay until it is swept, since they give a dataset the order of ingest. */
static enum status retire(struct txn *txn, const struct trajectory *trajectory, struct error *err)
{
    struct id_key key;
    struct bytes value = {0};
    bytes_put_string(&value, trajectory->name);
    encode(trajectory, &value);
    return table_put_built(txn, TABLE_RETIRED, key_of_id(&key, trajectory->id), &value, err);
}

/* For a name whose own record is damaged. `*id` is 0 if no id has it. */
static enum status search_ids(struct txn *txn, struct view name, uint32_t *id, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_TRAJECTORY_IDS, .unchecked = true};
    for (*id = 0; !*id && db_cursor_next(&cursor);)
        if (view_equals(cursor.value, name))
            *id = id_in_key(cursor.key.data);
    return db_cursor_finish(&cursor, STATUS_OK, err);
}

/* Takes the name from the id that has it, unless that is `kept`. */
static enum status release(struct txn *txn, struct view name, uint32_t kept, struct error *err)
{
    struct trajectory trajectory;
    struct id_key key;
    enum status status = trajectory_find(txn, name, &trajectory, err);
    TRY(status == STATUS_DAMAGED ? search_ids(txn, name, &trajectory.id, err) : status);
    if (kept && trajectory.id == kept)
        return STATUS_OK;
    if (status == STATUS_OK)
        TRY(retire(txn, &trajectory, err));
    TRY(table_delete(txn, TABLE_TRAJECTORY_IDS, key_of_id(&key, trajectory.id), err));
    return store_add_garbage(txn, 1, err);
}

enum status trajectory_newest_id(struct txn *txn, uint32_t *id, struct error *err)
{
    struct id_key key;
    struct view found, name;
    enum status status =
        table_floor(txn, TABLE_TRAJECTORY_IDS, key_of_id(&key, UINT32_MAX), 0, &found, &name, err);
    *id = status == STATUS_OK ? id_in_key(found.data) : 0;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

enum status trajectory_remove(struct txn *txn, struct view name, struct error *err)
{
    TRY(release(txn, name, 0, err));
    return table_delete(txn, TABLE_TRAJECTORIES, name, err);
}

static enum status replace(struct txn *txn, struct view name, uint32_t id, struct view record,
                           struct error *err)
{
    struct id_key key;
    enum status status = release(txn, name, id, err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    TRY(table_put(txn, TABLE_TRAJECTORIES, name, record, err));
    return table_put(txn, TABLE_TRAJECTORY_IDS, key_of_id(&key, id), name, err);
}

static enum status take_over_history(struct txn *txn, struct trajectory *trajectory,
                                     struct error *err)
{
    struct trajectory held;
    enum status status = trajectory_find(txn, trajectory->name, &held, err);
    if (status == STATUS_DAMAGED)
        return search_ids(txn, trajectory->name, &trajectory->first_id, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    bool replaces = held.id != trajectory->id;
    trajectory->first_id = replaces && !held.first_id ? held.id : held.first_id;
    if (!replaces && held.last_step > trajectory->last_step)
        trajectory->last_step = held.last_step;
    return STATUS_OK;
}

enum status trajectory_publish(struct txn *txn, const struct trajectory *trajectory,
                               struct error *err)
{
    struct trajectory published = *trajectory;
    TRY(take_over_history(txn, &published, err));
    /* The name is copied with the record, since the first write may move what it views. */
    struct bytes copy = {0};
    size_t name_size = trajectory->name.size;
    bytes_put_view(&copy, trajectory->name);
    encode(&published, &copy);
    enum status status = copy.failed
                             ? error_no_memory(err)
                             : replace(txn, (struct view){copy.data, name_size}, trajectory->id,
                                       view_after(bytes_view(&copy), name_size), err);
    bytes_close(&copy);
    return status;
}

enum status trajectory_add_group(struct txn *txn, uint32_t id, const struct group_ref *ref,
                                 struct view columns, struct error *err)
{
    struct id_key key;
    struct bytes value = {0};
    bytes_put_view(&value, hash_view(&ref->key));
    bytes_put_varint(&value, ref->frames);
    bytes_put_varint(&value, ref->offset);
    bytes_put_varint(&value, ref->bytes);
    struct view place = key_of_part(&key, id, ref->first_frame);
    TRY(table_put_built(txn, TABLE_GROUP_REFS, place, &value, err));
    return table_put(txn, TABLE_COLUMNS, place, columns, err);
}

enum status trajectory_remove_group(struct txn *txn, uint32_t id, uint64_t first_frame,
                                    struct error *err)
{
    struct id_key key;
    TRY(table_delete(txn, TABLE_GROUP_REFS, key_of_part(&key, id, first_frame), err));
    return table_delete(txn, TABLE_COLUMNS, key_of_part(&key, id, first_frame), err);
}

static enum status lost_group(uint64_t frame, struct error *err)
{
    return error_set(err, STATUS_DAMAGED,
                     "the catalog has lost the group of frame %" PRIu64 "; ingest the file again",
                     frame);
}

bool trajectory_decode_group(struct view key, struct view value, struct group_ref *ref)
{
    struct reader in = {.rest = value};
    ref->first_frame = index_in_key(key.data);
    reader_copy(&in, &ref->key, sizeof ref->key);
    ref->frames = reader_varint(&in);
    ref->offset = reader_varint(&in);
    ref->bytes = reader_varint(&in);
    return !in.failed;
}

enum status trajectory_group_of_frame(struct txn *txn, const struct trajectory *trajectory,
                                      uint64_t frame, struct group_ref *ref, struct error *err)
{
    struct id_key key;
    struct view found, value;
    enum status status = table_floor(
        txn, TABLE_GROUP_REFS, key_of_part(&key, trajectory_id_of_frame(trajectory, frame), frame),
        KEY_ID_BYTES, &found, &value, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? lost_group(frame, err) : status;
    bool is_sound = trajectory_decode_group(found, value, ref);
    return is_sound && frame - ref->first_frame < ref->frames ? STATUS_OK : lost_group(frame, err);
}

enum status trajectory_group_of_byte(struct txn *txn, const struct trajectory *trajectory,
                                     uint64_t offset, struct group_ref *ref, struct error *err)
{
    uint64_t low = 0, high = trajectory->frames;
    while (low < high) {
        TRY(trajectory_group_of_frame(txn, trajectory, low + (high - low) / 2, ref, err));
        if (offset < ref->offset)
            high = ref->first_frame;
        else if (offset - ref->offset >= ref->bytes)
            low = ref->first_frame + ref->frames;
        else
            return STATUS_OK;
    }
    return lost_group(low, err);
}

enum status trajectory_columns(struct txn *txn, uint32_t id, uint64_t first_frame,
                               struct view *columns, struct error *err)
{
    struct id_key key;
    enum status status =
        table_get(txn, TABLE_COLUMNS, key_of_part(&key, id, first_frame), columns, err);
    return status == STATUS_NOT_FOUND ? lost_group(first_frame, err) : status;
}
