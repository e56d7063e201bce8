/* Encodes, finds and removes the three kinds of record of a dataset: its own, the chunks of its
 * list, and its holds. docs/internals/storage.md gives their bytes. */
#include "store/frames/catalog/dataset.h"

#include "store/core/id_key.h"
#include "store/frames/catalog/frame_reader.h"

#include <assert.h>

static const char ID_COUNTER[] = "dataset";

enum { HOLDS_PER_RECORD = 1000 };

/* Chunks and holds lie under the hash of the name, so they can be removed whatever has become of
 * the dataset's own record. */
struct part_key {
    struct hash prefix;
    char number[KEY_INDEX_BYTES];
};

static struct view key_of(struct part_key *key, struct hash prefix, uint64_t number)
{
    key->prefix = prefix;
    big_endian_store(key->number, number, sizeof key->number);
    return (struct view){(const char *)key, sizeof *key};
}

static void encode(const struct dataset *dataset, struct bytes *out)
{
    bytes_put_varint(out, dataset->id);
    bytes_put_view(out, hash_view(&dataset->digest));
    bytes_put_varint(out, dataset->frames);
    bytes_put_varint(out, dataset->atoms);
    bytes_put_varint(out, dataset->created_ms);
    bytes_put_string(out, dataset->selection);
    bytes_put_string(out, dataset->description);
    bytes_put_varint(out, dataset->frozen_at);
}

enum status dataset_decode(struct view key, struct view value, struct dataset *dataset,
                           struct error *err)
{
    struct reader in = {.rest = value};
    dataset->name = key;
    dataset->id = (uint32_t)reader_varint(&in);
    reader_copy(&in, &dataset->digest, sizeof dataset->digest);
    dataset->frames = reader_varint(&in);
    dataset->atoms = reader_varint(&in);
    dataset->created_ms = reader_varint(&in);
    dataset->selection = reader_string(&in);
    dataset->description = reader_string(&in);
    dataset->frozen_at = (uint32_t)reader_varint(&in);
    return reader_status(&in, "a dataset's record", err);
}

enum status dataset_find(struct txn *txn, struct view name, struct dataset *dataset,
                         struct error *err)
{
    struct view value;
    enum status status = table_get(txn, TABLE_DATASETS, name, &value, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "no dataset is named \"%.*s\"", VIEW_ARGS(name));
    if (status != STATUS_OK)
        return error_context(err, "the dataset \"%.*s\"", VIEW_ARGS(name));
    return dataset_decode(name, value, dataset, err);
}

enum status dataset_newest_id(struct txn *txn, uint32_t *id, struct error *err)
{
    return store_last_id(txn, ID_COUNTER, id, err);
}

enum status dataset_remove(struct txn *txn, struct view name, struct error *err)
{
    struct hash prefix = hash_of(name);
    TRY(table_delete(txn, TABLE_DATASETS, name, err));
    TRY(table_delete_prefix(txn, TABLE_DATASET_FRAMES, hash_view(&prefix), err));
    TRY(table_delete_prefix(txn, TABLE_DATASET_HOLDS, hash_view(&prefix), err));
    return store_add_garbage(txn, 1, err);
}

enum status dataset_holds(struct txn *txn, const struct dataset *dataset, struct bytes *ids,
                          struct error *err)
{
    struct hash prefix;
    struct db_cursor cursor = {.txn = txn, .table = TABLE_DATASET_HOLDS};
    if (dataset) {
        prefix = hash_of(dataset->name);
        cursor.prefix = hash_view(&prefix);
    }
    while (db_cursor_next(&cursor))
        bytes_put_view(ids, cursor.value);
    return db_cursor_finish(&cursor, bytes_status(ids, err), err);
}

struct dataset_reader dataset_reader_of(struct txn *txn, const struct dataset *dataset)
{
    return (struct dataset_reader){txn, dataset, hash_of(dataset->name), .chunk = UINT64_MAX};
}

static enum status load_chunk(struct dataset_reader *reader, uint64_t chunk, struct error *err)
{
    struct part_key key;
    struct reader in = {0};
    struct dataset_packing *packing = &reader->packing;
    uint64_t left = reader->dataset->frames - chunk * DATASET_CHUNK_FRAMES;
    size_t count = left < DATASET_CHUNK_FRAMES ? left : DATASET_CHUNK_FRAMES;
    reader->chunk = UINT64_MAX;
    enum status status = table_get(reader->txn, TABLE_DATASET_FRAMES,
                                   key_of(&key, reader->prefix, chunk), &in.rest, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_DAMAGED, "the catalog has lost a part of its list");
    TRY(status);
    packing->lowest_id = (uint32_t)reader_varint(&in);
    packing->lowest_frame = (uint32_t)reader_varint(&in);
    packing->frame_bits = (uint8_t)reader_varint(&in);
    packing->place_bytes = (uint8_t)reader_varint(&in);
    reader->places = reader_take(&in, count * packing->place_bytes);
    in.failed |= packing->frame_bits > 32 || packing->place_bytes > sizeof(uint64_t);
    TRY(reader_status(&in, "a part of its list", err));
    reader->chunk = chunk;
    return STATUS_OK;
}

enum status dataset_place(struct dataset_reader *reader, uint64_t index, struct frame_place *place,
                          struct error *err)
{
    assert(index < reader->dataset->frames);
    const struct dataset_packing *packing = &reader->packing;
    uint64_t chunk = index / DATASET_CHUNK_FRAMES, packed = 0;
    if (chunk != reader->chunk && load_chunk(reader, chunk, err) != STATUS_OK)
        return error_context(err, "the dataset \"%.*s\"", VIEW_ARGS(reader->dataset->name));
    const char *bytes = reader->places.data + index % DATASET_CHUNK_FRAMES * packing->place_bytes;
    for (size_t i = 0; i < packing->place_bytes; i++)
        packed |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    *place = (struct frame_place){
        .id = packing->lowest_id + (uint32_t)(packed >> packing->frame_bits),
        .frame = packing->lowest_frame + (packed & (((uint64_t)1 << packing->frame_bits) - 1)),
        .index = (uint32_t)index,
        .frozen_at = reader->dataset->frozen_at};
    return STATUS_OK;
}

enum status dataset_find_index(struct dataset_reader *reader, int64_t index,
                               struct frame_place *place, struct error *err)
{
    const struct dataset *dataset = reader->dataset;
    uint64_t from_start;
    TRY(frame_index_resolve(index, dataset->name, dataset->frames, &from_start, err));
    return dataset_place(reader, from_start, place, err);
}

void dataset_draft_close(struct dataset_draft *draft)
{
    bytes_close(&draft->chunks);
    bytes_close(&draft->holds);
}

static uint8_t bits_of(uint64_t value)
{
    return value ? (uint8_t)(64 - __builtin_clzll(value)) : 0;
}

static struct dataset_packing choose_packing(const struct frame_place *places, size_t count)
{
    struct frame_place low = places[0], high = places[0];
    for (size_t i = 1; i < count; i++) {
        low.id = places[i].id < low.id ? places[i].id : low.id;
        high.id = places[i].id > high.id ? places[i].id : high.id;
        low.frame = places[i].frame < low.frame ? places[i].frame : low.frame;
        high.frame = places[i].frame > high.frame ? places[i].frame : high.frame;
    }
    uint8_t frame_bits = bits_of(high.frame - low.frame);
    uint8_t place_bytes = (uint8_t)((bits_of(high.id - low.id) + frame_bits + 7) / 8);
    return (struct dataset_packing){low.id, (uint32_t)low.frame, frame_bits, place_bytes};
}

static void pack_waiting(struct dataset_draft *draft)
{
    struct bytes chunk = {0};
    struct dataset_packing packing = choose_packing(draft->waiting, draft->waiting_count);
    bytes_put_varint(&chunk, packing.lowest_id);
    bytes_put_varint(&chunk, packing.lowest_frame);
    bytes_put_varint(&chunk, packing.frame_bits);
    bytes_put_varint(&chunk, packing.place_bytes);
    /* Each is written as eight bytes, and the next covers those that it does not need. */
    char *out = bytes_reserve(&chunk, draft->waiting_count * sizeof(uint64_t));
    for (size_t i = 0; out && i < draft->waiting_count; i++) {
        struct frame_place place = draft->waiting[i];
        uint64_t packed = (uint64_t)(place.id - packing.lowest_id) << packing.frame_bits |
                          (place.frame - packing.lowest_frame);
        memcpy(out + i * packing.place_bytes, &packed, sizeof packed);
    }
    chunk.size += out ? draft->waiting_count * packing.place_bytes : 0;
    bytes_put_string(&draft->chunks, bytes_view(&chunk));
    draft->chunks.failed |= chunk.failed;
    draft->waiting_count = 0;
    bytes_close(&chunk);
}

void dataset_draft_add(struct dataset_draft *draft, const struct frame_place *place)
{
    draft->waiting[draft->waiting_count++] = *place;
    if (draft->waiting_count == DATASET_CHUNK_FRAMES)
        pack_waiting(draft);
}

void dataset_draft_hold(struct dataset_draft *draft, uint32_t id)
{
    struct id_key key;
    bytes_put_view(&draft->holds, key_of_id(&key, id));
}

static enum status put_parts(struct txn *txn, struct hash prefix, const struct dataset_draft *draft,
                             struct error *err)
{
    struct part_key key;
    struct reader chunks = {bytes_view(&draft->chunks)}, holds = {bytes_view(&draft->holds)};
    for (uint64_t number = 0; chunks.rest.size; number++)
        TRY(table_put(txn, TABLE_DATASET_FRAMES, key_of(&key, prefix, number),
                      reader_string(&chunks), err));
    for (uint64_t number = 0; holds.rest.size; number++) {
        size_t most = (size_t)HOLDS_PER_RECORD * KEY_ID_BYTES;
        struct view ids = reader_take(&holds, holds.rest.size < most ? holds.rest.size : most);
        TRY(table_put(txn, TABLE_DATASET_HOLDS, key_of(&key, prefix, number), ids, err));
    }
    return STATUS_OK;
}

enum status dataset_publish(struct txn *txn, struct dataset *dataset, struct dataset_draft *draft,
                            struct error *err)
{
    struct bytes record = {0};
    if (draft->waiting_count)
        pack_waiting(draft);
    TRY(bytes_status(&draft->chunks, err));
    TRY(bytes_status(&draft->holds, err));
    TRY(store_take_ids(txn, ID_COUNTER, 1, &dataset->id, err));
    TRY(put_parts(txn, hash_of(dataset->name), draft, err));
    encode(dataset, &record);
    return table_put_built(txn, TABLE_DATASETS, dataset->name, &record, err);
}
