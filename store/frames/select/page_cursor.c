/* The bytes of a page's cursor, and the checks that one belongs to a query. */
#include "store/frames/select/page_cursor.h"

enum { IDENTITY_BYTES = 8 };

enum status era_of(struct txn *catalog, const struct frame_query *query, struct era *era,
                   struct error *err)
{
    uint64_t count;
    if (query->trajectory) {
        *era = (struct era){query->trajectory->id, 1};
        return STATUS_OK;
    }
    TRY(table_count(catalog, TABLE_TRAJECTORIES, &count, err));
    era->trajectories = (uint32_t)count;
    return trajectory_newest_id(catalog, &era->horizon, err);
}

void bookmark_encode(const struct bookmark *bookmark, const struct frame_query *query,
                     struct bytes *out)
{
    bytes_put(out, query->identity.bytes, IDENTITY_BYTES);
    bytes_put_varint(out, bookmark->era.horizon);
    bytes_put_varint(out, bookmark->era.trajectories);
    bytes_put_varint(out, bookmark->total);
    bytes_put_varint(out, bookmark->fingerprint);
    bytes_put_varint(out, bookmark->position);
    bytes_put_varint(out, bookmark->key);
    bytes_put_varint(out, bookmark->frame);
    bytes_put_string(out, (struct view){bookmark->text, bookmark->text_size});
    bytes_put_string(out, (struct view){bookmark->name, bookmark->name_size});
}

enum status bookmark_decode(struct view encoded, const struct frame_query *query,
                            struct bookmark *bookmark, struct error *err)
{
    struct reader in = {encoded};
    struct view identity = reader_take(&in, IDENTITY_BYTES);
    bookmark->is_counted = bookmark->has_last = true;
    bookmark->era.horizon = (uint32_t)reader_varint(&in);
    bookmark->era.trajectories = (uint32_t)reader_varint(&in);
    bookmark->total = reader_varint(&in);
    bookmark->fingerprint = reader_varint(&in);
    bookmark->position = reader_varint(&in);
    bookmark->key = reader_varint(&in);
    bookmark->frame = (uint32_t)reader_varint(&in);
    struct view text = reader_string(&in), name = reader_string(&in);
    if (in.failed || text.size > sizeof bookmark->text || name.size > sizeof bookmark->name ||
        !view_starts_with(hash_view(&query->identity), identity))
        return error_set(err, STATUS_BAD_REQUEST,
                         "the cursor belongs to another selection; beside a cursor, only limit, "
                         "offset, format, fields and dtype may change");
    bookmark->text_size = text.size;
    bookmark->name_size = name.size;
    memcpy(bookmark->text, text.data, text.size);
    memcpy(bookmark->name, name.data, name.size);
    if (query->trajectory && query->trajectory->id != bookmark->era.horizon)
        return error_set(err, STATUS_CONFLICT,
                         "\"%.*s\" has been replaced since the first page; start again without "
                         "the cursor",
                         VIEW_ARGS(query->trajectory->name));
    return STATUS_OK;
}
