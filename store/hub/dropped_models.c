/* Tells from the record of a file why the catalog has no model of it. */
#include "store/hub/dropped_models.h"

#include "store/detect/file_type.h"
#include "store/records/source.h"

#include <unistd.h>

static bool next_source(struct db_cursor *cursor, struct source *source)
{
    struct error ignored;
    while (db_cursor_next(cursor))
        if (source_decode(cursor->value, source, &ignored) == STATUS_OK)
            return true;
    return false;
}

/* A file that has never been read has no name yet, so its path must tell. */
static bool is_model_of(const struct source *source, const char *repository)
{
    if (*source->name)
        return source->kind == KIND_MODEL && path_is_within(source->name, repository);
    const char *suffix = strrchr(source->relative, '.');
    return suffix && file_type_of_path(source->path).kind == KIND_MODEL &&
           (path_is_within(source->relative, repository) ||
            view_is((struct view){source->relative, (size_t)(suffix - source->relative)},
                    repository));
}

enum status dropped_models_find_unreadable(struct txn *txn, struct repository *repository,
                                           struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_SOURCES};
    struct source source;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !repository->waits_for && next_source(&cursor, &source)) {
        if (!source.failed || !is_model_of(&source, repository->name) ||
            data_folders_hide(repository->folders, source.path) || access(source.path, F_OK))
            continue;
        repository->waits_for =
            arena_printf(repository->arena,
                         "\"%s\" could not be read at the last scan, and may still be being "
                         "written; ingest it when it is complete",
                         source.relative);
        if (!repository->waits_for)
            status = error_no_memory(err);
    }
    return db_cursor_finish(&cursor, status, err);
}

enum status dropped_models_are_deleted(struct txn *txn, const struct repository *repository,
                                       bool *are_deleted, struct error *err)
{
    *are_deleted = false;
    if (!repository->main)
        return STATUS_OK;
    const char *snapshot =
        arena_printf(repository->arena, "%s/snapshots/%s", repository->cache, repository->main);
    if (!snapshot)
        return error_no_memory(err);
    struct db_cursor cursor = {.txn = txn, .table = TABLE_SOURCES};
    struct source source;
    const char *holder = NULL;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !holder && next_source(&cursor, &source))
        if (source.kind == KIND_MODEL && !source.failed && path_is_within(source.path, snapshot)) {
            status = source_path_of_name(txn, KIND_MODEL, source.name, &holder, err);
            *are_deleted = !holder;
        }
    return db_cursor_finish(&cursor, status, err);
}
