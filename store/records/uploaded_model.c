/* Finds uploaded models in the registry, and checks their files against their checksums. */
#include "store/records/uploaded_model.h"

#include "store/core/disk_reserve.h"
#include "store/records/content_match.h"
#include "store/records/source.h"
#include "store/records/upload.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A chmod while the file is being read spoils one try. */
enum { REFRESH_TRIES = 3 };

/* Format 1 has an absolute path, which may be that of another store, and tells an upload by a
 * source without a relative path. */
static enum status find_old(struct txn *txn, const char *path, struct arena *arena,
                            struct uploaded_model *found, struct error *err)
{
    struct source source;
    enum status status = source_find(txn, path, "", &source, err);
    if (status != STATUS_OK && status != STATUS_DAMAGED)
        return status;
    TRY(registry_file(txn, &found->model, 0, arena, &found->file, err));
    struct view store = path_parent(db_path(txn->db));
    found->old_path = found->file.path;
    found->file.path =
        arena_printf(arena, "%.*s/" UPLOADS "/%s", (int)store.size, store.data, path_last(path));
    return found->file.path ? STATUS_OK : error_no_memory(err);
}

static enum status find(struct txn *txn, struct view name, bool may_be_old, struct arena *arena,
                        struct uploaded_model *found, struct error *err)
{
    struct model_file source;
    *found = (struct uploaded_model){0};
    TRY(registry_find_model(txn, name, &found->model, err));
    TRY(registry_source(txn, &found->model, &source, err));
    if (*source.path == '/' && may_be_old)
        return find_old(txn, source.path, arena, found, err);
    if (*source.path == '/' || !*source.path)
        return error_set(err, STATUS_NOT_FOUND, "the model was not uploaded");
    TRY(registry_file(txn, &found->model, 0, arena, &found->file, err));
    return registry_checksum(txn, &found->model, &found->checksum, err);
}

enum status uploaded_model_find(struct txn *txn, struct view name, struct arena *arena,
                                struct uploaded_model *found, struct error *err)
{
    return find(txn, name, true, arena, found, err);
}

enum status uploaded_model_visit(struct txn *txn, uploaded_model_fn *visit, void *context,
                                 struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_MODELS, .unchecked = true};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        struct arena arena = {0};
        struct uploaded_model found;
        status = uploaded_model_find(txn, cursor.key, &arena, &found, err);
        if (status == STATUS_OK || (status == STATUS_DAMAGED && found.file.is_upload))
            status = visit(context, cursor.key, &found, err);
        else if (status == STATUS_NOT_FOUND || status == STATUS_DAMAGED)
            status = STATUS_OK;
        arena_close(&arena);
    }
    return db_cursor_finish(&cursor, status, err);
}

enum status uploaded_model_save(struct txn *txn, const struct uploaded_model *uploaded,
                                struct error *err)
{
    char path[PATH_MAX];
    struct model_file file = uploaded->file;
    snprintf(path, sizeof path, UPLOADS "/%s", path_last(file.path));
    file.path = path;
    TRY(registry_move(txn, &uploaded->model, &file, err));
    return registry_put_checksum(txn, &uploaded->model, &uploaded->checksum, err);
}

static enum status read_checksum(const char *path, struct hash *checksum, struct error *err)
{
    struct stamp stamp;
    int fd;
    TRY(confinement_open(NULL, path, &fd, &stamp, err));
    enum status status = hash_of_file(fd, stamp.size, checksum, err);
    file_close(&fd);
    return status;
}

enum status uploaded_model_seal(const char *path, struct hash *checksum, struct error *err)
{
    struct upload upload;
    struct stamp stamp;
    snprintf(upload.path, sizeof upload.path, "%s", path);
    TRY(confinement_open(NULL, path, &upload.fd, &stamp, err));
    enum status status = upload_sync(&upload, err);
    if (status == STATUS_OK)
        status = hash_of_file(upload.fd, stamp.size, checksum, err);
    file_close(&upload.fd);
    return status;
}

enum status uploaded_model_publish(struct txn *txn, const char *name, struct hash checksum,
                                   struct error *err)
{
    struct arena arena = {0};
    struct uploaded_model uploaded = {.checksum = {true, checksum}};
    TRY(registry_find_model(txn, view_of(name), &uploaded.model, err));
    enum status status = registry_file(txn, &uploaded.model, 0, &arena, &uploaded.file, err);
    if (status == STATUS_OK)
        status = uploaded_model_save(txn, &uploaded, err);
    arena_close(&arena);
    return status;
}

static enum status match_upload(const struct uploaded_model *held, const char *path,
                                const struct hash *checksum, enum model_match *match,
                                struct error *err)
{
    struct hash read = {0};
    if (!held->checksum.is_known) {
        *match = content_match_files(held->file.path, path) ? MODEL_IS_WANTED : MODEL_DIFFERS;
        return STATUS_OK;
    }
    if (!checksum)
        TRY(read_checksum(path, &read, err));
    if (!hash_equals(checksum ? *checksum : read, held->checksum.hash))
        *match = MODEL_DIFFERS;
    else
        *match = content_match_files(held->file.path, path) ? MODEL_SAME : MODEL_IS_WANTED;
    return STATUS_OK;
}

static enum status match_other(struct txn *txn, const char *name, const char *path,
                               enum model_match *match, struct error *err)
{
    const char *held;
    TRY(source_path_of_name(txn, KIND_MODEL, name, &held, err));
    if (held)
        *match = content_match_files(held, path) ? MODEL_SAME : MODEL_DIFFERS;
    return STATUS_OK;
}

enum status uploaded_model_match(struct txn *txn, const char *name, const char *path,
                                 const struct hash *checksum, enum model_match *match,
                                 struct error *err)
{
    struct arena arena = {0};
    struct uploaded_model held;
    *match = MODEL_IS_WANTED;
    enum status status = uploaded_model_find(txn, view_of(name), &arena, &held, err);
    if (status == STATUS_OK)
        status = match_upload(&held, path, checksum, match, err);
    else if (status == STATUS_NOT_FOUND)
        status = match_other(txn, name, path, match, err);
    arena_close(&arena);
    if (status == STATUS_OK && *match == MODEL_SAME)
        status = entry_check_model(txn, view_of(name), err);
    if (status != STATUS_DAMAGED)
        return status;
    *match = MODEL_IS_WANTED;
    return STATUS_OK;
}

static enum status unusable(const struct uploaded_model *uploaded, enum status status,
                            const char *fault, struct error *err)
{
    return error_set(err, status,
                     "its uploaded file, " UPLOADS "/%s in the store, %s; upload the model again, "
                     "or delete it",
                     path_last(uploaded->file.path), fault);
}

static const char MISSING[] = "is missing";
static const char CHANGED[] = "has changed, and fails its checksum";
static const char UNKNOWN[] = "was lost or changed before the store was migrated";

static enum status cannot_open(const struct uploaded_model *uploaded, enum status if_missing,
                               struct error *err)
{
    return err->status == STATUS_NOT_FOUND
               ? unusable(uploaded, if_missing, MISSING, err)
               : error_context(err, UPLOADS "/%s in the store", path_last(uploaded->file.path));
}

static enum status passes(const struct uploaded_model *uploaded, int fd, uint64_t size, bool *is_ok,
                          struct error *err)
{
    struct hash hash;
    /* Of a file that format 1 describes, only the size is known. */
    *is_ok = size == uploaded->file.stamp.size;
    if (!*is_ok || uploaded->old_path)
        return STATUS_OK;
    TRY(hash_of_file(fd, size, &hash, err));
    *is_ok = hash_equals(hash, uploaded->checksum.hash);
    return STATUS_OK;
}

enum status uploaded_model_verify(const struct uploaded_model *uploaded, struct error *err)
{
    struct stamp stamp;
    bool is_ok;
    int fd;
    if (!uploaded->checksum.is_known && !uploaded->old_path)
        return unusable(uploaded, STATUS_DAMAGED, UNKNOWN, err);
    if (confinement_open(NULL, uploaded->file.path, &fd, &stamp, err) != STATUS_OK)
        return cannot_open(uploaded, STATUS_DAMAGED, err);
    enum status status = passes(uploaded, fd, stamp.size, &is_ok, err);
    file_close(&fd);
    TRY(status);
    return is_ok ? STATUS_OK : unusable(uploaded, STATUS_DAMAGED, CHANGED, err);
}

struct refresh {
    const struct store *store;
    struct view name;
    struct arena arena;
    struct uploaded_model uploaded;
    int fd; /* its file, locked, so that only one thread or process reads it through */
};

/* Whether the file has a stamp under which it has neither passed nor failed. */
static enum status look(struct refresh *refresh, bool *is_stale, struct error *err)
{
    const struct uploaded_model *uploaded = &refresh->uploaded;
    struct txn txn;
    struct stat info;
    *is_stale = false;
    TRY(txn_read(refresh->store->catalog, &txn, err));
    enum status status = find(&txn, refresh->name, false, &refresh->arena, &refresh->uploaded, err);
    txn_close(&txn);
    if (!uploaded->file.is_upload)
        return status == STATUS_NOT_FOUND || status == STATUS_DAMAGED ? STATUS_OK : status;
    if (status == STATUS_OK && !uploaded->checksum.is_known)
        return unusable(uploaded, STATUS_CONFLICT, UNKNOWN, err);
    if (status != STATUS_OK && status != STATUS_DAMAGED)
        return status;
    bool is_there = !stat(uploaded->file.path, &info);
    /* This needs no checksum, so damage to that does not matter yet. */
    if (is_there && stamp_equals(stamp_of(&info), uploaded->file.stamp))
        return STATUS_OK;
    TRY(status);
    if (is_there && stamp_equals(stamp_of(&info), uploaded->checksum.refused))
        return unusable(uploaded, STATUS_CONFLICT, CHANGED, err);
    *is_stale = true;
    return STATUS_OK;
}

static enum status save_if_current(struct txn *txn, void *context, struct error *err)
{
    const struct refresh *refresh = context;
    struct model now;
    enum status status = registry_find_model(txn, refresh->name, &now, err);
    if (status == STATUS_OK && now.id == refresh->uploaded.model.id)
        return uploaded_model_save(txn, &refresh->uploaded, err);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* Stores the file's stamp as one that has passed or failed, unless it changes meanwhile. */
static enum status judge(struct refresh *refresh, struct error *err)
{
    struct uploaded_model *uploaded = &refresh->uploaded;
    const struct store *store = refresh->store;
    struct stamp before, after;
    bool is_ok;
    TRY(file_stamp(refresh->fd, &before, err));
    stamp_settle(before);
    TRY(passes(uploaded, refresh->fd, before.size, &is_ok, err));
    TRY(file_stamp(refresh->fd, &after, err));
    if (!stamp_equals(before, after))
        return STATUS_OK;
    *(is_ok ? &uploaded->file.stamp : &uploaded->checksum.refused) = before;
    if (disk_reserve_write(store, store->catalog, save_if_current, refresh, err) != STATUS_OK)
        return error_context(err, "cannot record that its uploaded file was checked");
    return STATUS_OK;
}

static enum status lock_and_judge(struct refresh *refresh, struct error *err)
{
    struct uploaded_model seen = refresh->uploaded;
    struct stamp stamp;
    struct error cause;
    bool is_stale;
    enum status opened = confinement_open(NULL, seen.file.path, &refresh->fd, &stamp, &cause);
    while (opened == STATUS_OK && flock(refresh->fd, LOCK_EX) && errno == EINTR)
        continue;
    /* Another may have read it by now, or the model may have been replaced and its file removed. */
    TRY(look(refresh, &is_stale, err));
    if (!is_stale || refresh->uploaded.model.id != seen.model.id)
        return STATUS_OK;
    if (opened == STATUS_OK)
        return judge(refresh, err);
    *err = cause;
    return cannot_open(&seen, STATUS_CONFLICT, err);
}

static enum status refresh_stamp(struct refresh *refresh, bool may_block, struct error *err)
{
    for (unsigned tries = 0;; tries++) {
        bool is_stale;
        TRY(look(refresh, &is_stale, err));
        if (!is_stale)
            return STATUS_OK;
        if (!may_block)
            return error_set(err, STATUS_WOULD_BLOCK, "its uploaded file must be read through");
        if (tries == REFRESH_TRIES)
            return error_set(err, STATUS_BUSY, "its uploaded file keeps changing; try again");
        enum status status = lock_and_judge(refresh, err);
        file_close(&refresh->fd);
        TRY(status);
    }
}

enum status uploaded_model_refresh(const struct store *store, struct view name, bool may_block,
                                   struct error *err)
{
    struct refresh refresh = {store, name, .fd = -1};
    enum status status = refresh_stamp(&refresh, may_block, err);
    arena_close(&refresh.arena);
    return status == STATUS_OK ? status : error_context(err, "the model \"%.*s\"", VIEW_ARGS(name));
}
