/* Writes and searches the catalog's index from frame hashes to frames. */
#include "store/frames/catalog/hash_index.h"

#include <stdlib.h>

/* An entry is all key: the start of the hash, the trajectory's id and the frame. */
enum {
    PREFIX_BYTES = 8,
    ID_BYTES = 4,
    FRAME_BYTES = 4,
    ENTRY_BYTES = PREFIX_BYTES + ID_BYTES + FRAME_BYTES,
    FULL_ENTRIES = 1 << 19,
    /* Each entry may dirty a page of its own, and dirty pages are held in memory. */
    ENTRIES_PER_COMMIT = 1 << 13,
};

_Static_assert((int)ENTRY_BYTES == HASH_INDEX_KEY_BYTES, "the header gives the size of a key");

static void make_entry(char entry[ENTRY_BYTES], struct hash hash, uint32_t id, uint64_t frame)
{
    memcpy(entry, hash.bytes, PREFIX_BYTES);
    big_endian_store(entry + PREFIX_BYTES, id, ID_BYTES);
    big_endian_store(entry + PREFIX_BYTES + ID_BYTES, frame, FRAME_BYTES);
}

void hash_index_add(struct hash_index_writer *writer, struct hash hash, uint32_t id, uint64_t frame)
{
    char entry[ENTRY_BYTES];
    make_entry(entry, hash, id, frame);
    bytes_put(&writer->entries, entry, sizeof entry);
}

bool hash_index_is_full(const struct hash_index_writer *writer)
{
    return writer->entries.size / ENTRY_BYTES >= FULL_ENTRIES;
}

static int compare_entries(const void *a, const void *b)
{
    return memcmp(a, b, ENTRY_BYTES);
}

static enum status put_some(struct txn *txn, struct view *rest, struct error *err)
{
    for (size_t i = 0; i < ENTRIES_PER_COMMIT && rest->size; i++) {
        TRY(table_put(txn, TABLE_FRAME_HASHES, (struct view){rest->data, ENTRY_BYTES},
                      (struct view){0}, err));
        *rest = view_after(*rest, ENTRY_BYTES);
    }
    return STATUS_OK;
}

static enum status sort_entries(struct hash_index_writer *writer, struct error *err)
{
    if (writer->entries.size)
        qsort(writer->entries.data, writer->entries.size / ENTRY_BYTES, ENTRY_BYTES,
              compare_entries);
    return bytes_status(&writer->entries, err);
}

enum status hash_index_put_all(struct hash_index_writer *writer, struct txn *txn, struct error *err)
{
    TRY(sort_entries(writer, err));
    for (struct view rest = bytes_view(&writer->entries); rest.size;)
        TRY(put_some(txn, &rest, err));
    bytes_clear(&writer->entries);
    return STATUS_OK;
}

enum status hash_index_remove_all(struct hash_index_writer *writer, struct txn *txn,
                                  struct error *err)
{
    TRY(sort_entries(writer, err));
    for (size_t at = 0; at < writer->entries.size; at += ENTRY_BYTES)
        TRY(table_delete(txn, TABLE_FRAME_HASHES,
                         (struct view){writer->entries.data + at, ENTRY_BYTES}, err));
    bytes_clear(&writer->entries);
    return STATUS_OK;
}

enum status hash_index_flush(struct hash_index_writer *writer, struct db *catalog,
                             struct error *err)
{
    struct view rest = bytes_view(&writer->entries);
    TRY(sort_entries(writer, err));
    while (rest.size) {
        struct txn txn;
        TRY(txn_write(catalog, &txn, err));
        TRY(txn_finish(&txn, put_some(&txn, &rest, err), err));
    }
    bytes_clear(&writer->entries);
    return STATUS_OK;
}

void hash_index_writer_close(struct hash_index_writer *writer)
{
    bytes_close(&writer->entries);
}

enum status hash_index_next(struct txn *txn, struct hash hash, struct frame_place *place,
                            struct error *err)
{
    char from[ENTRY_BYTES];
    make_entry(from, hash, place->id, place->frame + 1);
    struct db_cursor cursor = {.txn = txn,
                               .table = TABLE_FRAME_HASHES,
                               .prefix = {from, PREFIX_BYTES},
                               .from = {from, ENTRY_BYTES}};
    bool found = db_cursor_next(&cursor);
    if (found) {
        place->id = (uint32_t)big_endian_load(cursor.key.data + PREFIX_BYTES, ID_BYTES);
        place->frame = big_endian_load(cursor.key.data + PREFIX_BYTES + ID_BYTES, FRAME_BYTES);
    }
    TRY(db_cursor_finish(&cursor, STATUS_OK, err));
    return found ? STATUS_OK : error_set(err, STATUS_NOT_FOUND, "no stored frame has this hash");
}

enum status hash_index_check(struct txn *txn, struct hash hash, uint32_t id, uint64_t frame,
                             struct error *err)
{
    char entry[ENTRY_BYTES];
    struct view ignored;
    make_entry(entry, hash, id, frame);
    return table_get(txn, TABLE_FRAME_HASHES, (struct view){entry, ENTRY_BYTES}, &ignored, err);
}
