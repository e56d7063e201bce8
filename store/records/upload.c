/* An upload is a file in uploads/ that its holder keeps locked with flock(). One that is not
 * locked, and that no model and no pending job names, is garbage, which anybody may remove. */
#include "store/records/upload.h"

#include "store/detect/file_type.h"
#include "store/records/content_match.h"
#include "store/records/uploaded_model.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static enum status create_locked(const struct store *store, struct upload *upload, bool *lost,
                                 struct error *err)
{
    struct stat info;
    TRY(store_path(store, UPLOADS "/XXXXXX", upload->path, err));
    upload->fd = mkostemp(upload->path, O_CLOEXEC);
    if (upload->fd < 0 || flock(upload->fd, LOCK_EX) || fstat(upload->fd, &info))
        return error_errno(err, errno, "cannot create a file for the upload");
    /* A collector may have come between creating it and locking it. */
    *lost = !info.st_nlink;
    if (*lost)
        file_close(&upload->fd);
    return STATUS_OK;
}

enum status upload_open(const struct store *store, struct upload *upload, struct error *err)
{
    upload->fd = -1;
    upload->is_compared_by_job = false;
    TRY(store_path(store, UPLOADS, upload->path, err));
    TRY(folder_create(upload->path, err));
    for (bool lost = true; lost;)
        TRY(create_locked(store, upload, &lost, err));
    return STATUS_OK;
}

enum status upload_write(struct upload *upload, struct view data, struct error *err)
{
    return file_write(upload->fd, data, err) == STATUS_OK ? STATUS_OK
                                                          : error_context(err, "the upload failed");
}

enum status upload_name_is_taken(const char *name, struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "the name \"%s\" holds something else; choose another, or add "
                     "if_exists=replace",
                     name);
}

/* An importer runs only in a worker, so whether it makes the same text is left to the job. */
static enum status check_trajectory(const struct store *store, struct txn *txn,
                                    struct upload *upload, enum importer_id importer,
                                    const char *name, struct error *err)
{
    struct trajectory trajectory;
    enum content_match match = CONTENT_DIFFERS;
    enum status status = trajectory_find(txn, view_of(name), &trajectory, err);
    if (status == STATUS_NOT_FOUND)
        return STATUS_OK;
    if (status == STATUS_OK && trajectory.reading.options.imported_from) {
        upload->is_compared_by_job = importer == trajectory.reading.options.imported_from;
        return upload->is_compared_by_job ? STATUS_OK : upload_name_is_taken(name, err);
    }
    if (status == STATUS_OK)
        status = content_match_trajectory(store, txn, &trajectory, upload->fd, &match, err);
    /* The upload may be the repair, which its job will tell. */
    if (status != STATUS_OK)
        return status == STATUS_DAMAGED ? STATUS_OK : status;
    return match == CONTENT_SAME ? STATUS_OK : upload_name_is_taken(name, err);
}

static enum status check_model(struct txn *txn, const struct upload *upload, const char *name,
                               struct error *err)
{
    enum model_match match;
    TRY(uploaded_model_match(txn, name, upload->path, NULL, &match, err));
    return match == MODEL_DIFFERS ? upload_name_is_taken(name, err) : STATUS_OK;
}

static enum status read_type(const struct upload *upload, struct file_type *type, struct error *err)
{
    struct stamp stamp;
    TRY(file_stamp(upload->fd, &stamp, err));
    enum status status = file_type_of_content(upload->fd, stamp.size, type, err);
    type->kind = status == STATUS_OK ? type->kind : KIND_UNKNOWN;
    return status == STATUS_BAD_FILE ? STATUS_OK : status;
}

static enum status check_name(const struct store *store, struct upload *upload, const char *name,
                              struct error *err)
{
    struct file_type type = {0};
    struct txn txn;
    TRY(read_type(upload, &type, err));
    if (type.kind == KIND_UNKNOWN)
        return STATUS_OK;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = type.kind == KIND_MODEL
                             ? check_model(&txn, upload, name, err)
                             : check_trajectory(store, &txn, upload, type.importer, name, err);
    txn_close(&txn);
    return status;
}

enum status upload_sync(const struct upload *upload, struct error *err)
{
    char folder[PATH_MAX];
    if (fsync(upload->fd))
        return error_errno(err, errno, "cannot store the upload");
    snprintf(folder, sizeof folder, "%.*s", (int)path_parent(upload->path).size, upload->path);
    return folder_sync(folder, err);
}

enum status upload_finish(const struct store *store, struct upload *upload, const char *name,
                          bool may_replace, struct error *err)
{
    assert(upload->fd >= 0);
    if (!may_replace)
        TRY(check_name(store, upload, name, err));
    return upload_sync(upload, err);
}

struct view upload_of_pending_job(struct view value)
{
    return reader_string(&(struct reader){value});
}

/* The files that the catalog names. Damage to a key makes a record look absent, so only a walk over
 * all records can prove that none names a file. */
struct used_files {
    struct bytes names;     /* the hash of each, in order. Two that collide are both kept */
    bool has_damaged_model; /* whose file could be any */
};

static void add_used(struct used_files *used, struct view name)
{
    bytes_put_u64(&used->names, hash_64(name, 0));
}

static int by_value(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static bool is_used(const struct used_files *used, const char *name)
{
    uint64_t hash = hash_64(view_of(name), 0);
    return used->names.size &&
           bsearch(&hash, used->names.data, used->names.size / sizeof hash, sizeof hash, by_value);
}

/* By the last part of any model's path, which also covers one that could not be migrated. */
static enum status add_models(struct txn *txn, struct used_files *used, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_MODELS, .unchecked = true};
    while (db_cursor_next(&cursor)) {
        struct model model;
        struct model_file source;
        if (!db_cursor_check(&cursor) ||
            registry_decode_model(cursor.value, &model, err) != STATUS_OK ||
            registry_source(txn, &model, &source, err) != STATUS_OK)
            used->has_damaged_model = true;
        else if (*source.path)
            add_used(used, view_of(path_last(source.path)));
    }
    return db_cursor_finish(&cursor, STATUS_OK, err);
}

static enum status add_pending_jobs(struct txn *txn, struct used_files *used, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_PENDING_JOBS};
    while (db_cursor_next(&cursor))
        add_used(used, upload_of_pending_job(cursor.value));
    return db_cursor_finish(&cursor, STATUS_OK, err);
}

/* Ends `txn`. */
static bool list_used(struct txn *txn, struct used_files *used)
{
    struct error ignored;
    bool is_whole = add_models(txn, used, &ignored) == STATUS_OK &&
                    add_pending_jobs(txn, used, &ignored) == STATUS_OK && !used->names.failed;
    txn_close(txn);
    if (used->names.size)
        qsort(used->names.data, used->names.size / sizeof(uint64_t), sizeof(uint64_t), by_value);
    return is_whole;
}

/* The lock is a read lock on the store's folder, which has nothing to do with its flock(). */
enum status upload_keep_all(const struct store *store, int *fd, struct error *err)
{
    *fd = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd >= 0 && !fcntl(*fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}))
        return STATUS_OK;
    enum status status = error_errno(err, errno, "cannot lock the store %s", store->path);
    file_close(fd);
    return status;
}

static bool are_all_kept(const struct store *store)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_kept = fd < 0 || fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
    file_close(&fd);
    return is_kept;
}

static bool holds_frames(const struct upload *upload)
{
    struct error ignored;
    struct file_type type = {0};
    return read_type(upload, &type, &ignored) == STATUS_OK && type.kind == KIND_TRAJECTORY;
}

/* When in doubt, the file stays. It looks as a writer, so that it sees the last commit even of a
 * killed process, and so that any later job's commit finds that its owner has gone. A backup that
 * begins after that look cannot need the file. */
static void remove_if_unused(const struct store *store, const struct upload *upload)
{
    struct error ignored;
    struct used_files used = {0};
    struct txn txn;
    if (txn_write(store->catalog, &txn, &ignored) == STATUS_OK && list_used(&txn, &used) &&
        !is_used(&used, path_last(upload->path)) &&
        (!used.has_damaged_model || holds_frames(upload)) && !are_all_kept(store))
        unlink(upload->path);
    bytes_close(&used.names);
}

void upload_close(const struct store *store, struct upload *upload)
{
    if (upload->fd >= 0)
        remove_if_unused(store, upload);
    file_close(&upload->fd);
}

void upload_discard(struct upload *upload)
{
    if (upload->fd >= 0)
        unlink(upload->path);
    file_close(&upload->fd);
}

/* Opens and locks each file but those in `skipped`, and gives it to `close_one`. Returns whether
 * somebody else held the lock of any. */
static bool lock_each(const struct store *store, const struct used_files *skipped,
                      void (*close_one)(const struct store *, struct upload *))
{
    struct error ignored;
    char folder[PATH_MAX];
    bool is_any_open = false;
    DIR *entries =
        store_path(store, UPLOADS, folder, &ignored) == STATUS_OK ? opendir(folder) : NULL;
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct upload upload;
        if (entry->d_name[0] == '.' || is_used(skipped, entry->d_name) ||
            snprintf(upload.path, PATH_MAX, "%s/%s", folder, entry->d_name) >= PATH_MAX)
            continue;
        upload.fd = open(upload.path, O_RDONLY | O_CLOEXEC);
        if (upload.fd >= 0 && flock(upload.fd, LOCK_EX | LOCK_NB)) {
            is_any_open = true;
            file_close(&upload.fd);
        }
        close_one(store, &upload);
    }
    closedir(entries);
    return is_any_open;
}

/* The snapshot only saves a look at each file in use. The proof comes once a file is locked. */
void upload_collect(const struct store *store)
{
    struct error ignored;
    struct used_files used = {0};
    struct txn txn;
    if (txn_read(store->catalog, &txn, &ignored) == STATUS_OK && list_used(&txn, &used))
        lock_each(store, &used, upload_close);
    bytes_close(&used.names);
}

static void leave(const struct store *store, struct upload *upload)
{
    (void)store;
    file_close(&upload->fd);
}

bool upload_is_any_open(const struct store *store)
{
    return lock_each(store, &(struct used_files){0}, leave);
}
