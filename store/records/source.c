/* Reads and writes TABLE_SOURCES, and finds the entry that a source made. */
#include "store/records/source.h"

#include "store/frames/catalog/trajectory.h"
#include "store/tensors/registry/model_reader.h"

/* Paths can be longer than a key. */
struct source_key {
    struct hash path;
    uint64_t relative;
};

static struct view key_of(struct source_key *key, const char *path, const char *relative)
{
    *key = (struct source_key){hash_of(view_of(path)), hash_64(view_of(relative), 0)};
    return (struct view){(const char *)key, sizeof *key};
}

enum status source_decode(struct view value, struct source *source, struct error *err)
{
    struct reader in = {.rest = value};
    *source = (struct source){.folder_name = "", .folder_alias = ""};
    source->path = reader_string(&in).data;
    source->relative = reader_string(&in).data;
    source->name = reader_string(&in).data;
    source->kind = (enum file_kind)reader_varint(&in);
    source->fingerprint = reader_u64(&in);
    source->failed = reader_varint(&in);
    source->items = reader_varint(&in);
    source->size = reader_varint(&in);
    source->modified_ns = reader_u64(&in);
    ingest_options_decode(&in, &source->options);
    source->warnings = reader_string(&in);
    if (in.rest.size) {
        source->folder_name = reader_string(&in).data;
        source->folder_alias = reader_string(&in).data;
        source->data_fingerprint = reader_u64(&in);
        reader_copy(&in, &source->content, sizeof source->content);
        source->waiting_fingerprint = reader_varint(&in);
    }
    return reader_status(&in, "the record of an ingested file", err);
}

enum status source_find(struct txn *txn, const char *path, const char *relative,
                        struct source *source, struct error *err)
{
    struct source_key key;
    struct view value;
    TRY(table_get(txn, TABLE_SOURCES, key_of(&key, path, relative), &value, err));
    return source_decode(value, source, err);
}

static void encode(const struct source *source, struct bytes *value)
{
    bytes_put_string(value, view_of(source->path));
    bytes_put_string(value, view_of(source->relative));
    bytes_put_string(value, view_of(source->name));
    bytes_put_varint(value, source->kind);
    bytes_put_u64(value, source->fingerprint);
    bytes_put_varint(value, source->failed);
    bytes_put_varint(value, source->items);
    bytes_put_varint(value, source->size);
    bytes_put_u64(value, source->modified_ns);
    ingest_options_encode(&source->options, value);
    bytes_put_string(value, source->warnings);
    bytes_put_string(value, view_of(source->folder_name ? source->folder_name : ""));
    bytes_put_string(value, view_of(source->folder_alias ? source->folder_alias : ""));
    bytes_put_u64(value, source->data_fingerprint);
    bytes_put_view(value, hash_view(&source->content));
    bytes_put_varint(value, source->waiting_fingerprint);
}

struct source *source_copy(const struct source *source, struct arena *arena)
{
    struct bytes value = {0};
    struct error ignored; /* what was just encoded decodes */
    encode(source, &value);
    struct view kept = {value.failed ? NULL : arena_copy(arena, bytes_view(&value)), value.size};
    struct source *copy = kept.data ? arena_alloc(arena, sizeof *copy) : NULL;
    bytes_close(&value);
    if (copy)
        source_decode(kept, copy, &ignored);
    return copy;
}

enum status source_put(struct txn *txn, const struct source *source, struct error *err)
{
    struct source_key key;
    struct bytes value = {0};
    encode(source, &value);
    return table_put_built(txn, TABLE_SOURCES, key_of(&key, source->path, source->relative), &value,
                           err);
}

enum status source_remove(struct txn *txn, const char *path, const char *relative,
                          struct error *err)
{
    struct source_key key;
    return table_delete(txn, TABLE_SOURCES, key_of(&key, path, relative), err);
}

enum status source_path_of_name(struct txn *txn, enum file_kind kind, const char *name,
                                const char **path, struct error *err)
{
    struct trajectory trajectory;
    enum status status = kind == KIND_MODEL ? registry_source_path(txn, name, path, err)
                                            : trajectory_find(txn, view_of(name), &trajectory, err);
    if (status == STATUS_NOT_FOUND || status == STATUS_DAMAGED) {
        *path = NULL;
        return STATUS_OK;
    }
    if (status == STATUS_OK && kind != KIND_MODEL)
        *path = trajectory.path;
    return status;
}

enum status source_has_entry(struct txn *txn, const struct source *source, bool *has,
                             struct error *err)
{
    const char *path;
    TRY(source_path_of_name(txn, source->kind, source->name, &path, err));
    *has = path && !strcmp(path, source->path);
    return STATUS_OK;
}

enum status source_entry_is_intact(const struct store *store, struct txn *txn, enum file_kind kind,
                                   const char *name, enum check_depth depth, bool *intact,
                                   struct error *err)
{
    struct trajectory trajectory;
    enum status status = kind == KIND_MODEL ? entry_check_model(txn, view_of(name), err)
                                            : trajectory_find(txn, view_of(name), &trajectory, err);
    if (status == STATUS_OK && kind != KIND_MODEL)
        status = entry_check_trajectory(store, txn, &trajectory, depth, err);
    *intact = status == STATUS_OK;
    return status == STATUS_DAMAGED || status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
