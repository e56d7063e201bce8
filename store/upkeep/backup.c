/* Copies the catalog, the shards, the uploaded files and the caches, and writes the format file
 * last. */
#include "store/upkeep/backup.h"

#include "base/file.h"
#include "store/cache/cache_file.h"
#include "store/core/confinement.h"
#include "store/records/upload.h"
#include "store/records/uploaded_model.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { FOLDER_LEVELS = 2 };

static const char LOST_AND_FOUND[] = "lost+found";

struct backup {
    const struct store *store;
    struct store copy; /* its shards are never open */
    int folder;        /* the destination, locked */
    int uploads_lock;
};

static enum status require_empty(const char *path, struct error *err)
{
    DIR *entries = opendir(path);
    bool is_empty = true;
    if (!entries)
        return error_errno(err, errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(entries));)
        is_empty &= !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
                    !strcmp(entry->d_name, LOST_AND_FOUND);
    closedir(entries);
    return is_empty ? STATUS_OK
                    : error_set(err, STATUS_CONFLICT, "%s is not empty; name a new folder", path);
}

static enum status copy_db(const struct backup *backup, struct db *db, struct error *err)
{
    char path[PATH_MAX];
    TRY(store_path(&backup->copy, path_last(db_path(db)), path, err));
    return db_copy(db, path, err);
}

static enum status copy_contents(int from, int to, struct stamp stamp, struct error *err)
{
    enum { NANOSECONDS = 1000000000 };
    struct timespec modified = {(time_t)(stamp.modified_ns / NANOSECONDS),
                                (long)(stamp.modified_ns % NANOSECONDS)};
    for (off_t done = 0; (uint64_t)done < stamp.size;) {
        ssize_t count = sendfile(to, from, &done, stamp.size - (uint64_t)done);
        if (count <= 0)
            return error_errno(err, count ? errno : ENODATA, "cannot copy it");
    }
    if (futimens(to, (struct timespec[]){modified, modified}) || fsync(to))
        return error_errno(err, errno, "cannot copy it");
    return STATUS_OK;
}

/* STATUS_NOT_FOUND if the file is missing. */
static enum status copy_upload(const struct backup *backup, const char *file, struct error *err)
{
    char name[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
    struct stamp stamp;
    int in;
    snprintf(name, sizeof name, UPLOADS "/%s", file);
    TRY(store_path(backup->store, name, from, err));
    TRY(store_path(&backup->copy, name, to, err));
    TRY(confinement_open(NULL, from, &in, &stamp, err));
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    enum status status = out < 0 ? error_errno(err, errno, "cannot create %s", to)
                                 : copy_contents(in, out, stamp, err);
    file_close(&in);
    file_close(&out);
    return status;
}

/* `uploaded` is from the copy's catalog, so it is the copy of the file that is checked. */
static enum status copy_model(void *backup, struct view name, const struct uploaded_model *uploaded,
                              struct error *err)
{
    enum status status = copy_upload(backup, path_last(uploaded->file.path), err);
    /* The slabd of format 1 removes files while a backup runs. */
    if (status == STATUS_NOT_FOUND && uploaded->old_path)
        status = error_set(err, STATUS_BUSY,
                           "its uploaded file is lost, or was replaced meanwhile; try again");
    else if (status == STATUS_OK || status == STATUS_NOT_FOUND)
        status = uploaded->checksum.is_known ? uploaded_model_verify(uploaded, err) : STATUS_OK;
    return status == STATUS_OK ? status : error_context(err, "the model \"%.*s\"", VIEW_ARGS(name));
}

/* A job whose record is damaged, or whose file is lost, fails in the copy as in the store. */
static enum status copy_pending_uploads(const struct backup *backup, struct txn *txn,
                                        struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_PENDING_JOBS, .unchecked = true};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        struct view file = upload_of_pending_job(cursor.value);
        if (file.size && db_cursor_check(&cursor))
            status = copy_upload(backup, file.data, err);
        if (status == STATUS_NOT_FOUND)
            status = STATUS_OK;
    }
    return db_cursor_finish(&cursor, status, err);
}

/* The catalog goes first. Groups are only added while `held` lasts, since a sweep waits for it, so
 * the shards' copies have all that the catalog's copy names. */
static enum status copy_environments(const struct backup *backup, struct error *err)
{
    const struct store *store = backup->store;
    struct txn held;
    TRY(txn_read(store->catalog, &held, err));
    enum status status = copy_db(backup, store->catalog, err);
    for (unsigned i = 0; i < store->shard_count && status == STATUS_OK; i++)
        status = copy_db(backup, store->shards[i], err);
    txn_close(&held);
    return status;
}

/* Which files are needed is for the copy's catalog to say. */
static enum status copy_uploads(struct backup *backup, struct error *err)
{
    char path[PATH_MAX];
    struct txn txn;
    TRY(store_path(&backup->copy, "catalog.mdb", path, err));
    TRY(db_open_as_is(path, CATALOG_NAMES, CATALOG_TABLES, &backup->copy.catalog, err));
    TRY(store_path(&backup->copy, UPLOADS, path, err));
    TRY(folder_create(path, err));
    TRY(txn_read(backup->copy.catalog, &txn, err));
    enum status status = uploaded_model_visit(&txn, copy_model, backup, err);
    if (status == STATUS_OK)
        status = copy_pending_uploads(backup, &txn, err);
    txn_close(&txn);
    return status == STATUS_OK ? folder_sync(path, err) : status;
}

/* The lock keeps out another backup, whose files a failure of this one would remove. */
static enum status claim(struct backup *backup, const char *destination, struct error *err)
{
    TRY(folder_create(destination, err));
    if (!realpath(destination, backup->copy.path) ||
        (backup->folder = open(destination, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(backup->folder, LOCK_EX))
        return error_errno(err, errno, "cannot use %s", destination);
    return require_empty(backup->copy.path, err);
}

static enum status copy_all(struct backup *backup, struct error *err)
{
    TRY(upload_keep_all(backup->store, &backup->uploads_lock, err));
    TRY(copy_environments(backup, err));
    TRY(copy_uploads(backup, err));
    TRY(cache_file_copy_all(backup->store, &backup->copy, err));
    backup->copy.format = backup->store->format;
    backup->copy.migrating_from = backup->store->migrating_from;
    backup->copy.shard_count = backup->store->shard_count;
    return store_write_format(&backup->copy, err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind;
    struct view parent = path_parent(path);
    bool is_foreign = place->level == 1 ? !strcmp(path + place->base, LOST_AND_FOUND)
                                        : view_ends_with_any_case(parent, LOST_AND_FOUND);
    if (place->level > 0 && place->level <= FOLDER_LEVELS && !is_foreign)
        remove(path);
    return 0;
}

enum status backup_store(const struct store *store, const char *destination, struct error *err)
{
    struct backup backup = {.store = store, .folder = -1, .uploads_lock = -1};
    enum status status = claim(&backup, destination, err);
    /* The folder is left empty, so that the same command can be tried again. */
    if (status == STATUS_OK && (status = copy_all(&backup, err)) != STATUS_OK)
        nftw(backup.copy.path, remove_entry, FOLDER_LEVELS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    db_close(backup.copy.catalog);
    file_close(&backup.uploads_lock);
    file_close(&backup.folder);
    return status;
}
