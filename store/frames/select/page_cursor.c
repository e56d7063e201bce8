/* The bytes of a page's cursor, and the checks that one belongs to a query. */
#include "store/frames/select/page_cursor.h"

#include "store/frames/catalog/growth.h"

enum { IDENTITY_BYTES = 8 };

enum status selection_scope_of(struct txn *catalog, const struct frame_query *query,
                               struct selection_scope *scope, struct error *err)
{
    uint64_t count;
    uint32_t step;
    if (query->dataset) {
        *scope = (struct selection_scope){query->dataset->id, 1};
        return STATUS_OK;
    }
    if (query->trajectory) {
        const struct trajectory *only = query->trajectory;
        *scope = (struct selection_scope){only->last_step ? only->last_step : only->id, 1};
        return STATUS_OK;
    }
    TRY(table_count(catalog, TABLE_TRAJECTORIES, &count, err));
    scope->trajectories = (uint32_t)count;
    TRY(trajectory_newest_id(catalog, &scope->highest_id, err));
    TRY(growth_newest_step(catalog, &step, err));
    if (step > scope->highest_id)
        scope->highest_id = step;
    return STATUS_OK;
}

void page_cursor_encode(const struct page_cursor *cursor, const struct frame_query *query,
                        struct bytes *out)
{
    bytes_put(out, query->identity.bytes, IDENTITY_BYTES);
    bytes_put_varint(out, cursor->scope.highest_id);
    bytes_put_varint(out, cursor->scope.trajectories);
    bytes_put_varint(out, cursor->total);
    bytes_put_varint(out, cursor->fingerprint);
    bytes_put_varint(out, cursor->position);
    bytes_put_varint(out, cursor->key);
    bytes_put_varint(out, cursor->frame);
    bytes_put_string(out, (struct view){cursor->text, cursor->text_size});
    bytes_put_string(out, (struct view){cursor->name, cursor->name_size});
    if (cursor->checked_id)
        bytes_put_varint(out, cursor->checked_id);
}

enum status page_cursor_decode(struct view encoded, const struct frame_query *query,
                               struct page_cursor *cursor, struct error *err)
{
    struct reader in = {encoded};
    struct view identity = reader_take(&in, IDENTITY_BYTES);
    cursor->is_counted = cursor->has_last = true;
    cursor->scope.highest_id = (uint32_t)reader_varint(&in);
    cursor->scope.trajectories = (uint32_t)reader_varint(&in);
    cursor->total = reader_varint(&in);
    cursor->fingerprint = reader_varint(&in);
    cursor->position = reader_varint(&in);
    cursor->key = reader_varint(&in);
    cursor->frame = (uint32_t)reader_varint(&in);
    struct view text = reader_string(&in), name = reader_string(&in);
    cursor->checked_id = in.rest.size ? (uint32_t)reader_varint(&in) : 0;
    if (in.failed || text.size > sizeof cursor->text || name.size > sizeof cursor->name ||
        !view_starts_with(hash_view(&query->identity), identity))
        return error_set(err, STATUS_BAD_REQUEST,
                         "the cursor belongs to another selection; beside a cursor, only limit, "
                         "offset, format, fields, dtype, normalize and label_prefix may change");
    cursor->text_size = text.size;
    cursor->name_size = name.size;
    memcpy(cursor->text, text.data, text.size);
    memcpy(cursor->name, name.data, name.size);
    if (query->dataset && query->dataset->id != cursor->scope.highest_id)
        return error_set(err, STATUS_CONFLICT,
                         "\"%.*s\" has been deleted and made again since the first page; start "
                         "again without the cursor",
                         VIEW_ARGS(query->dataset->name));
    if (query->trajectory && query->trajectory->id > cursor->scope.highest_id)
        return error_set(err, STATUS_CONFLICT,
                         "\"%.*s\" has been replaced since the first page; start again without "
                         "the cursor",
                         VIEW_ARGS(query->trajectory->name));
    return STATUS_OK;
}
