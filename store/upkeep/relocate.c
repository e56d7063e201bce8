/* Finds the uploads that models use, and rewrites their paths and stamps. */
#include "store/upkeep/relocate.h"

#include "store/core/disk_reserve.h"
#include "store/records/upload.h"
#include "store/tensors/registry/registry.h"

#include <stdio.h>

/* Adds a model's upload, if it has one. A damaged model is passed over. */
static enum status add_upload(struct txn *txn, struct view name, struct arena *arena,
                              struct source *uploads, size_t *count, struct error *err)
{
    char text[DB_MAX_KEY + 1];
    const char *path;
    struct source found;
    snprintf(text, sizeof text, "%.*s", (int)name.size, name.data);
    if (registry_source_path(txn, text, &path, err) != STATUS_OK ||
        source_find(txn, path, "", &found, err) != STATUS_OK)
        return STATUS_OK;
    struct source *upload = &uploads[(*count)++];
    *upload = (struct source){arena_copy(arena, view_of(path)),
                              "",
                              arena_copy(arena, name),
                              KIND_MODEL,
                              .size = found.size,
                              .modified_ns = found.modified_ns};
    return upload->path && upload->name ? STATUS_OK : error_no_memory(err);
}

static enum status list(struct txn *txn, struct arena *arena, struct source **uploads,
                        size_t *count, struct error *err)
{
    uint64_t models;
    TRY(table_count(txn, TABLE_MODELS, &models, err));
    *uploads = arena_array(arena, models, sizeof **uploads);
    struct db_cursor cursor = {.txn = txn, .table = TABLE_MODELS, .unchecked = true};
    enum status status = *uploads ? STATUS_OK : error_no_memory(err);
    while (status == STATUS_OK && *count < models && db_cursor_next(&cursor))
        status = add_upload(txn, cursor.key, arena, *uploads, count, err);
    return db_cursor_finish(&cursor, status, err);
}

enum status relocate_list(const struct store *store, struct arena *arena, struct source **uploads,
                          size_t *count, struct error *err)
{
    struct txn txn;
    *count = 0;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = list(&txn, arena, uploads, count, err);
    txn_close(&txn);
    return status;
}

enum status relocate_path(const struct store *store, const char *old_path, char path[PATH_MAX],
                          struct error *err)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, UPLOADS "/%s", path_last(old_path));
    return store_path(store, name, path, err);
}

struct upload_move {
    struct source upload;
    char path[PATH_MAX];
    struct stamp stamp;
    struct arena *arena;
};

static enum status record_move(struct txn *txn, void *context, struct error *err)
{
    const struct upload_move *move = context;
    struct source moved = move->upload;
    struct model model;
    struct model_file file;
    TRY(registry_find_model(txn, view_of(moved.name), &model, err));
    TRY(registry_file(txn, &model, 0, move->arena, &file, err));
    if (!strcmp(file.path, move->path) && stamp_equals(file.stamp, move->stamp))
        return STATUS_OK;
    file.path = moved.path = move->path;
    file.stamp = move->stamp;
    moved.modified_ns = move->stamp.modified_ns;
    TRY(registry_move(txn, &model, &file, err));
    TRY(source_remove(txn, move->upload.path, "", err));
    return source_put(txn, &moved, err);
}

static enum status relocate(const struct store *store, struct upload_move *move, struct error *err)
{
    struct stat info;
    TRY(relocate_path(store, move->upload.path, move->path, err));
    if (stat(move->path, &info))
        return STATUS_OK;
    move->stamp = stamp_of(&info);
    /* One that was written to where it lay stays as it is registered, and is refused when read. */
    bool is_same = move->stamp.size == move->upload.size &&
                   (strcmp(move->path, move->upload.path) != 0 ||
                    move->stamp.modified_ns == move->upload.modified_ns);
    enum status status =
        is_same ? disk_reserve_write(store, store->catalog, record_move, move, err) : STATUS_OK;
    return status == STATUS_DAMAGED ? STATUS_OK : status;
}

enum status relocate_uploads(const struct store *store, struct error *err)
{
    struct arena arena = {0};
    struct source *uploads = NULL;
    size_t count;
    enum status status = relocate_list(store, &arena, &uploads, &count, err);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = relocate(store, &(struct upload_move){uploads[i], .arena = &arena}, err);
    arena_close(&arena);
    return status;
}
