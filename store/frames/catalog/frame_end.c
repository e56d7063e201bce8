/* Reads and writes TABLE_FRAME_ENDS. A frame's latest step sorts first, which is the order in which
 * steps are undone. */
#include "store/frames/catalog/frame_end.h"

#include "store/core/id_key.h"

enum { STEP_BYTES = 4 };

struct end_key {
    struct id_key place;
    char step[STEP_BYTES]; /* with its bits inverted */
};

struct former_end {
    uint64_t frame;
    struct hash hash;
    uint64_t shared_bytes;
    struct view rest;
};

enum status frame_end_keep(struct txn *txn, struct frame_place place, uint32_t step,
                           struct view before, struct view after, struct error *err)
{
    struct end_key key;
    struct bytes value = {0};
    size_t shared = before.size < after.size ? before.size : after.size;
    if (before.size == after.size)
        return STATUS_OK;
    struct hash hash = hash_of(before);
    key_of_part(&key.place, place.id, place.frame);
    big_endian_store(key.step, ~step, STEP_BYTES);
    bytes_put_view(&value, hash_view(&hash));
    bytes_put_varint(&value, shared);
    bytes_put_view(&value, view_after(before, shared));
    return table_put_built(txn, TABLE_FRAME_ENDS, (struct view){(const char *)&key, sizeof key},
                           &value, err);
}

/* Walks the rows from the place's on. It views `key`. */
static struct db_cursor rows_from(struct txn *txn, struct frame_place place, struct id_key *key)
{
    return (struct db_cursor){txn, TABLE_FRAME_ENDS, .prefix = {key->bytes, KEY_ID_BYTES},
                              .from = key_of_part(key, place.id, place.frame)};
}

/* Finds the next step to undo among `count` frames. */
static bool next_end(struct db_cursor *rows, struct frame_place first, size_t count,
                     struct former_end *end)
{
    while (db_cursor_next(rows)) {
        struct reader in = {.rest = rows->value};
        uint32_t step = ~(uint32_t)big_endian_load(rows->key.data + PART_KEY_BYTES, STEP_BYTES);
        end->frame = index_in_key(rows->key.data);
        if (end->frame - first.frame >= count)
            return false;
        reader_copy(&in, &end->hash, sizeof end->hash);
        end->shared_bytes = reader_varint(&in);
        end->rest = in.rest;
        if (step >= first.frozen_at)
            return true;
    }
    return false;
}

enum status frame_end_restore_text(struct txn *txn, struct frame_place place, struct bytes *text,
                                   size_t start, struct error *err)
{
    struct id_key key;
    struct db_cursor rows = rows_from(txn, place, &key);
    bool fits = true;
    for (struct former_end end; fits && next_end(&rows, place, 1, &end);) {
        if (end.shared_bytes < text->size - start)
            text->size = start + end.shared_bytes;
        bytes_put_view(text, end.rest);
        fits = !text->failed && hash_equals(hash_of(view_after(bytes_view(text), start)), end.hash);
    }
    TRY(db_cursor_finish(&rows, bytes_status(text, err), err));
    return fits ? STATUS_OK
                : error_set(err, STATUS_DAMAGED, "its text is not the one that was frozen");
}

enum status frame_end_restore_hashes(struct txn *txn, struct frame_place first, struct hash *hashes,
                                     size_t count, struct error *err)
{
    struct id_key key;
    struct db_cursor rows = rows_from(txn, first, &key);
    for (struct former_end end; next_end(&rows, first, count, &end);)
        hashes[end.frame - first.frame] = end.hash;
    return db_cursor_finish(&rows, STATUS_OK, err);
}

enum status frame_end_remove_all(struct txn *txn, uint32_t id, struct error *err)
{
    struct id_key key;
    return table_delete_prefix(txn, TABLE_FRAME_ENDS, key_of_id(&key, id), err);
}
