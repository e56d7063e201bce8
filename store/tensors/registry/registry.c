/* Encodes and decodes the records of models.
 *
 * Keys hold big-endian numbers. In values, numbers are varints and strings are as bytes.h has them.
 *
 *   TABLE_MODELS         name            id, version (16 bytes), files, tensors, bytes
 *   TABLE_MODEL_DETAILS  id 's'          the path that the model was read from; an index's stamp
 *                                        and target hash
 *                        id 'd'          metadata, then (dtype, elements) for each dtype in use
 *                        id 'f' index    stamp (32 bytes), path, relative path, target hash
 *                        id 'u'          of an upload: is known, checksum (16), refused stamp (32)
 *                        id 'w'          what it waits for, if it is not to be read
 *   TABLE_TENSORS        id position     dtype, flags, file, start, rank, dims; strides if a flag
 *                                        says so; a long name in full
 *
 * A tensor's position is its name. A name too long for a key is cut, and followed by its number
 * among the names that were cut to the same bytes, which keeps the keys in the names' order. */
#include "store/tensors/registry/registry.h"

#include "base/path.h"

#include <assert.h>

enum {
    ID_BYTES = 4,
    NUMBER_BYTES = 4,
    SHORT_NAME = DB_MAX_KEY - ID_BYTES - NUMBER_BYTES,
    TRANSACTION_BYTES = 16 << 20,
};
enum detail {
    DETAIL_SOURCE = 's',
    DETAIL_SUMMARY = 'd',
    DETAIL_FILE = 'f',
    DETAIL_CHECKSUM = 'u',
    DETAIL_WAITING = 'w'
};
enum { FLAG_FORTRAN_ORDER = 1, FLAG_BIG_ENDIAN = 2, FLAG_STRIDES = 4 };

static struct view detail_key(char *key, uint32_t id, enum detail detail, uint32_t index)
{
    big_endian_store(key, id, ID_BYTES);
    key[ID_BYTES] = (char)detail;
    big_endian_store(key + ID_BYTES + 1, index, NUMBER_BYTES);
    return (struct view){key, ID_BYTES + 1 + (detail == DETAIL_FILE ? NUMBER_BYTES : 0)};
}

static struct view cut_name(struct view name)
{
    return (struct view){name.data, name.size < SHORT_NAME ? name.size : SHORT_NAME};
}

static struct view position_key(char *key, uint32_t id, struct view position)
{
    size_t size = position.size < DB_MAX_KEY - ID_BYTES ? position.size : DB_MAX_KEY - ID_BYTES;
    big_endian_store(key, id, ID_BYTES);
    if (size)
        memcpy(key + ID_BYTES, position.data, size);
    return (struct view){key, ID_BYTES + size};
}

static struct view tensor_key(char *key, uint32_t id, struct view name, uint64_t number)
{
    struct view cut = position_key(key, id, cut_name(name));
    if (name.size <= SHORT_NAME)
        return cut;
    big_endian_store(key + cut.size, number, NUMBER_BYTES);
    return (struct view){key, DB_MAX_KEY};
}

static void encode_tensor(const struct tensor *tensor, struct bytes *record)
{
    bytes_put_varint(record, dtype_number(tensor->dtype));
    bytes_put_varint(record, (tensor->fortran_order ? FLAG_FORTRAN_ORDER : 0) |
                                 (tensor->big_endian ? FLAG_BIG_ENDIAN : 0) |
                                 (tensor->strides ? FLAG_STRIDES : 0));
    bytes_put_varint(record, tensor->file);
    bytes_put_varint(record, tensor->start);
    bytes_put_varint(record, tensor->shape.rank);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        bytes_put_varint(record, tensor->shape.dims[axis]);
    for (size_t axis = 0; tensor->strides && axis < tensor->shape.rank; axis++)
        bytes_put_varint(record, tensor->strides[axis]);
    if (tensor->name.size > SHORT_NAME)
        bytes_put_view(record, tensor->name);
}

static bool decode_tensor(struct view key, struct view record, struct shape_room *room,
                          struct tensor *tensor)
{
    struct reader reader = {record};
    tensor->dtype = dtype_numbered(reader_varint(&reader));
    uint64_t flags = reader_varint(&reader);
    tensor->fortran_order = flags & FLAG_FORTRAN_ORDER;
    tensor->big_endian = flags & FLAG_BIG_ENDIAN;
    tensor->file = (uint32_t)reader_varint(&reader);
    tensor->start = reader_varint(&reader);
    tensor->shape = (struct shape){reader_varint(&reader), room->dims};
    if (!tensor->dtype || tensor->shape.rank > MAX_RANK)
        return false;
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        room->dims[axis] = reader_varint(&reader);
    tensor->strides = flags & FLAG_STRIDES ? room->strides : NULL;
    for (size_t axis = 0; tensor->strides && axis < tensor->shape.rank; axis++)
        room->strides[axis] = reader_varint(&reader);
    tensor->bytes = shape_size(tensor->shape, tensor->dtype);
    tensor->name = reader.rest.size ? reader.rest : view_after(key, ID_BYTES);
    return !reader.failed;
}

static enum status undecodable(struct error *err)
{
    return error_set(err, STATUS_DAMAGED, "a model's records are damaged; ingest it again");
}

/* Writes records in transactions of a bounded size. */
struct model_writer {
    struct txn txn;
    struct bytes record;
    size_t pending_bytes;
    bool is_borrowed; /* the transaction is the caller's, and takes it all */
    struct model model;
};

static enum status put_record(struct model_writer *writer, unsigned table, struct view key,
                              struct error *err)
{
    TRY(bytes_status(&writer->record, err));
    if (writer->pending_bytes > TRANSACTION_BYTES && !writer->is_borrowed) {
        struct db *catalog = writer->txn.db;
        writer->pending_bytes = 0;
        TRY(txn_commit(&writer->txn, err));
        TRY(txn_write(catalog, &writer->txn, err));
    }
    TRY(table_put(&writer->txn, table, key, bytes_view(&writer->record), err));
    writer->pending_bytes += key.size + writer->record.size;
    bytes_clear(&writer->record);
    return STATUS_OK;
}

static enum status put_detail(struct model_writer *writer, enum detail detail, uint32_t index,
                              struct error *err)
{
    char key[DB_MAX_KEY];
    return put_record(writer, TABLE_MODEL_DETAILS, detail_key(key, writer->model.id, detail, index),
                      err);
}

static enum status put_files(struct model_writer *writer, const struct model_draft *draft,
                             struct error *err)
{
    struct bytes *record = &writer->record;
    for (uint32_t i = 0; i < draft->file_count; i++) {
        const struct model_file *file = &draft->files[i];
        bytes_put(record, &file->stamp, sizeof file->stamp);
        bytes_put_string(record, view_of(file->path));
        bytes_put_string(record, view_of(file->relative));
        bytes_put_varint(record, file->target_hash);
        TRY(put_detail(writer, DETAIL_FILE, i, err));
    }
    bytes_put_string(record, view_of(draft->source.path));
    if (draft->source.stamp.size) {
        bytes_put(record, &draft->source.stamp, sizeof draft->source.stamp);
        bytes_put_varint(record, draft->source.target_hash);
    }
    return put_detail(writer, DETAIL_SOURCE, 0, err);
}

static enum status put_details(struct model_writer *writer, const struct model_draft *draft,
                               struct error *err)
{
    struct bytes *record = &writer->record;
    uint64_t elements[DTYPE_COUNT] = {0};
    for (size_t i = 0; i < draft->tensor_count; i++)
        elements[dtype_number(draft->tensors[i].dtype)] += shape_elements(draft->tensors[i].shape);
    bytes_put_string(record, draft->metadata);
    for (unsigned i = 0; i < DTYPE_COUNT; i++)
        if (elements[i]) {
            bytes_put_varint(record, i);
            bytes_put_varint(record, elements[i]);
        }
    TRY(put_detail(writer, DETAIL_SUMMARY, 0, err));
    return put_files(writer, draft, err);
}

static enum status put_tensors(struct model_writer *writer, const struct model_draft *draft,
                               struct error *err)
{
    char key[DB_MAX_KEY];
    uint64_t number = 0;
    for (size_t i = 0; i < draft->tensor_count; i++) {
        const struct tensor *tensor = &draft->tensors[i];
        assert(!i || view_compare(tensor[-1].name, tensor->name) < 0);
        bool same_cut = i && view_equals(cut_name(tensor[-1].name), cut_name(tensor->name));
        number = same_cut ? number + 1 : 0;
        encode_tensor(tensor, &writer->record);
        TRY(put_record(writer, TABLE_TENSORS,
                       tensor_key(key, writer->model.id, tensor->name, number), err));
        writer->model.bytes += tensor->bytes;
    }
    return STATUS_OK;
}

static enum status stage(struct model_writer *writer, const struct model_draft *draft,
                         struct arena *arena, struct staged_model *staged, struct error *err)
{
    struct model *model = &writer->model;
    TRY(store_take_ids(&writer->txn, "model", 1, &model->id, err));
    TRY(put_details(writer, draft, err));
    TRY(put_tensors(writer, draft, err));
    bytes_put_varint(&writer->record, model->id);
    bytes_put_view(&writer->record, hash_view(&draft->version));
    bytes_put_varint(&writer->record, draft->file_count);
    bytes_put_varint(&writer->record, draft->tensor_count);
    bytes_put_varint(&writer->record, model->bytes);
    const char *record = arena_copy(arena, bytes_view(&writer->record));
    *staged = (struct staged_model){model->id, draft->tensor_count, {record, writer->record.size}};
    return record ? bytes_status(&writer->record, err) : error_no_memory(err);
}

/* On a failure, what earlier transactions wrote stays as garbage that no name points to. */
enum status registry_stage(const struct store *store, const struct model_draft *draft,
                           struct arena *arena, struct staged_model *staged, struct error *err)
{
    struct model_writer writer = {0};
    TRY(txn_write(store->catalog, &writer.txn, err));
    enum status status = stage(&writer, draft, arena, staged, err);
    bytes_close(&writer.record);
    return txn_finish(&writer.txn, status, err);
}

enum status registry_move(struct txn *txn, const struct model *model, const struct model_file *file,
                          struct error *err)
{
    struct model_writer writer = {.txn = *txn, .is_borrowed = true, .model = *model};
    struct model_file moved = *file;
    struct model_draft draft = {.source.path = file->path, .files = &moved, .file_count = 1};
    enum status status = put_files(&writer, &draft, err);
    bytes_close(&writer.record);
    return status;
}

enum status registry_put(struct txn *txn, const char *name, const struct model_draft *draft,
                         struct arena *arena, struct error *err)
{
    struct model_writer writer = {*txn, .is_borrowed = true};
    struct staged_model staged;
    enum status status = stage(&writer, draft, arena, &staged, err);
    bytes_close(&writer.record);
    return status == STATUS_OK ? registry_publish(txn, name, &staged, err) : status;
}

enum status registry_decode_model(struct view record, struct model *model, struct error *err)
{
    struct reader reader = {record};
    model->id = (uint32_t)reader_varint(&reader);
    reader_copy(&reader, &model->version, sizeof model->version);
    model->files = (uint32_t)reader_varint(&reader);
    model->tensors = reader_varint(&reader);
    model->bytes = reader_varint(&reader);
    return reader.failed ? undecodable(err) : STATUS_OK;
}

enum status registry_find_model(struct txn *txn, struct view name, struct model *model,
                                struct error *err)
{
    struct view record;
    enum status status = table_get(txn, TABLE_MODELS, name, &record, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_NOT_FOUND, "there is no model named \"%.*s\"",
                         VIEW_ARGS(name));
    return status == STATUS_OK ? registry_decode_model(record, model, err) : status;
}

static enum status get_detail(struct txn *txn, uint32_t id, enum detail detail, uint32_t index,
                              struct reader *reader, struct error *err)
{
    char key[DB_MAX_KEY];
    *reader = (struct reader){0};
    enum status status =
        table_get(txn, TABLE_MODEL_DETAILS, detail_key(key, id, detail, index), &reader->rest, err);
    return status == STATUS_NOT_FOUND ? undecodable(err) : status;
}

enum status registry_details(struct txn *txn, const struct model *model,
                             struct model_details *details, struct error *err)
{
    struct reader reader;
    TRY(get_detail(txn, model->id, DETAIL_SUMMARY, 0, &reader, err));
    *details = (struct model_details){.metadata = reader_string(&reader)};
    while (reader.rest.size && !reader.failed) {
        uint64_t number = reader_varint(&reader);
        if (number >= DTYPE_COUNT)
            return undecodable(err);
        details->elements[number] = reader_varint(&reader);
    }
    return reader.failed ? undecodable(err) : STATUS_OK;
}

enum status registry_source(struct txn *txn, const struct model *model, struct model_file *source,
                            struct error *err)
{
    struct reader reader;
    TRY(get_detail(txn, model->id, DETAIL_SOURCE, 0, &reader, err));
    *source = (struct model_file){.path = reader_string(&reader).data};
    if (reader.rest.size)
        reader_copy(&reader, &source->stamp, sizeof source->stamp);
    source->target_hash = reader.rest.size ? reader_varint(&reader) : TARGET_NOT_NOTED;
    return reader.failed ? undecodable(err) : STATUS_OK;
}

enum status registry_file(struct txn *txn, const struct model *model, uint32_t index,
                          struct arena *arena, struct model_file *file, struct error *err)
{
    struct reader reader;
    TRY(get_detail(txn, model->id, DETAIL_FILE, index, &reader, err));
    reader.rest.data = arena_copy(arena, reader.rest);
    if (!reader.rest.data)
        return error_no_memory(err);
    reader_copy(&reader, &file->stamp, sizeof file->stamp);
    file->path = reader_string(&reader).data;
    file->relative = reader_string(&reader).data;
    file->target_hash = reader.rest.size ? reader_varint(&reader) : TARGET_NOT_NOTED;
    file->held = NULL;
    if (reader.failed)
        return undecodable(err);
    file->is_upload = *file->path != '/';
    if (file->is_upload)
        file->path = path_join(arena, path_parent(db_path(txn->db)), file->path);
    return file->path ? STATUS_OK : error_no_memory(err);
}

enum status registry_checksum(struct txn *txn, const struct model *model,
                              struct model_checksum *checksum, struct error *err)
{
    struct reader reader;
    TRY(get_detail(txn, model->id, DETAIL_CHECKSUM, 0, &reader, err));
    checksum->is_known = reader_varint(&reader);
    reader_copy(&reader, &checksum->hash, sizeof checksum->hash);
    reader_copy(&reader, &checksum->refused, sizeof checksum->refused);
    return reader.failed ? undecodable(err) : STATUS_OK;
}

enum status registry_put_checksum(struct txn *txn, const struct model *model,
                                  const struct model_checksum *checksum, struct error *err)
{
    char key[DB_MAX_KEY];
    struct bytes record = {0};
    bytes_put_varint(&record, checksum->is_known);
    bytes_put_view(&record, hash_view(&checksum->hash));
    bytes_put(&record, &checksum->refused, sizeof checksum->refused);
    return table_put_built(txn, TABLE_MODEL_DETAILS, detail_key(key, model->id, DETAIL_CHECKSUM, 0),
                           &record, err);
}

enum status registry_set_waiting(struct txn *txn, const struct model *model, const char *waits_for,
                                 struct error *err)
{
    char buffer[DB_MAX_KEY];
    struct view key = detail_key(buffer, model->id, DETAIL_WAITING, 0);
    struct bytes value = {0};
    if (!*waits_for)
        return table_delete(txn, TABLE_MODEL_DETAILS, key, err);
    bytes_put_string(&value, view_of(waits_for));
    return table_put_built(txn, TABLE_MODEL_DETAILS, key, &value, err);
}

enum status registry_waiting(struct txn *txn, const struct model *model, const char **waits_for,
                             struct error *err)
{
    char key[DB_MAX_KEY];
    struct reader reader = {0};
    enum status status = table_get(
        txn, TABLE_MODEL_DETAILS, detail_key(key, model->id, DETAIL_WAITING, 0), &reader.rest, err);
    *waits_for = status == STATUS_OK ? reader_string(&reader).data : "";
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Bisects the numbers of the names that were cut to the same bytes as `name`. */
static enum status get_long_name(struct txn *txn, const struct model *model, struct view name,
                                 struct shape_room *room, struct tensor *tensor, struct error *err)
{
    char key[DB_MAX_KEY];
    for (uint64_t low = 0, high = model->tensors; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct view found, record;
        enum status status =
            table_floor(txn, TABLE_TENSORS, tensor_key(key, model->id, name, middle),
                        ID_BYTES + SHORT_NAME, &found, &record, err);
        if (status != STATUS_OK)
            return status;
        if (!decode_tensor(found, record, room, tensor))
            return undecodable(err);
        int order = view_compare(tensor->name, name);
        if (!order)
            return STATUS_OK;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return STATUS_NOT_FOUND;
}

static enum status get_short_name(struct txn *txn, const struct model *model, struct view name,
                                  struct shape_room *room, struct tensor *tensor, struct error *err)
{
    char buffer[DB_MAX_KEY];
    struct view key = tensor_key(buffer, model->id, name, 0), record;
    TRY(table_get(txn, TABLE_TENSORS, key, &record, err));
    bool decoded = decode_tensor(key, record, room, tensor);
    tensor->name = name;
    return decoded ? STATUS_OK : undecodable(err);
}

enum status registry_find_tensor(struct txn *txn, const struct model *model, struct view name,
                                 struct arena *arena, struct tensor *tensor, struct error *err)
{
    struct shape_room room;
    struct tensor found;
    enum status status = name.size > SHORT_NAME
                             ? get_long_name(txn, model, name, &room, &found, err)
                             : get_short_name(txn, model, name, &room, &found, err);
    if (status == STATUS_NOT_FOUND)
        return error_set(err, STATUS_NOT_FOUND, "the model has no tensor named \"%.*s\"",
                         VIEW_ARGS(name));
    TRY(status);
    TRY(tensor_keep_shape(&found, arena, err));
    found.name = name;
    *tensor = found;
    return STATUS_OK;
}

void tensor_walk_begin(struct tensor_walk *walk, struct txn *txn, const struct model *model,
                       struct view position)
{
    walk->damaged = false;
    walk->cursor = (struct db_cursor){.txn = txn,
                                      .table = TABLE_TENSORS,
                                      .prefix = {walk->from, ID_BYTES},
                                      .from = position_key(walk->from, model->id, position)};
}

bool tensor_walk_next(struct tensor_walk *walk)
{
    if (!db_cursor_next(&walk->cursor))
        return false;
    walk->position = view_after(walk->cursor.key, ID_BYTES);
    walk->damaged =
        !decode_tensor(walk->cursor.key, walk->cursor.value, &walk->room, &walk->tensor);
    return !walk->damaged;
}

enum status tensor_walk_finish(struct tensor_walk *walk, enum status status, struct error *err)
{
    TRY(db_cursor_finish(&walk->cursor, status, err));
    return walk->damaged ? undecodable(err) : STATUS_OK;
}

static enum status delete_records(struct txn *txn, uint32_t id, struct error *err)
{
    char key[DB_MAX_KEY];
    struct view prefix = position_key(key, id, (struct view){0});
    TRY(table_delete_prefix(txn, TABLE_TENSORS, prefix, err));
    return table_delete_prefix(txn, TABLE_MODEL_DETAILS, prefix, err);
}

enum status registry_remove(struct txn *txn, const char *name, struct error *err)
{
    struct model model;
    enum status status = registry_find_model(txn, view_of(name), &model, err);
    /* The id in a damaged record could be another model's, so then only the name goes. */
    if (status == STATUS_OK)
        TRY(delete_records(txn, model.id, err));
    else if (status != STATUS_DAMAGED)
        return status;
    return table_delete(txn, TABLE_MODELS, view_of(name), err);
}

enum status registry_publish(struct txn *txn, const char *name, const struct staged_model *staged,
                             struct error *err)
{
    enum status status = registry_remove(txn, name, err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    return table_put(txn, TABLE_MODELS, view_of(name), staged->record, err);
}

enum status registry_discard(struct txn *txn, const struct staged_model *staged, struct error *err)
{
    return delete_records(txn, staged->id, err);
}

enum status registry_source_path(struct txn *txn, const char *name, const char **path,
                                 struct error *err)
{
    struct model model;
    struct model_file source;
    TRY(registry_find_model(txn, view_of(name), &model, err));
    TRY(registry_source(txn, &model, &source, err));
    *path = source.path;
    return STATUS_OK;
}
