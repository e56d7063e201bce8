/* An upload is a file in uploads/ that its holder keeps locked with flock(). One that is neither
 * locked nor a model's is garbage, which anybody may remove. */
#include "store/records/upload.h"

#include "store/core/disk_reserve.h"
#include "store/detect/file_type.h"
#include "store/records/content_match.h"
#include "store/records/source.h"
#include "store/tensors/registry/registry.h"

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

static enum status check_name(struct txn *txn, const struct upload *upload, enum file_kind kind,
                              const char *name, struct error *err)
{
    const char *held;
    struct trajectory trajectory;
    enum content_match match = CONTENT_DIFFERS;
    TRY(source_path_of_name(txn, kind, name, &held, err));
    if (held && kind == KIND_TRAJECTORY) {
        TRY(trajectory_find(txn, view_of(name), &trajectory, err));
        enum status status = content_match_trajectory(txn, &trajectory, upload->fd, &match, err);
        /* The upload may be the repair, which its job will tell. */
        if (status != STATUS_OK)
            return status == STATUS_DAMAGED ? STATUS_OK : status;
    }
    bool fits = !held || match == CONTENT_SAME ||
                (kind == KIND_MODEL && content_match_files(held, upload->path));
    return fits ? STATUS_OK : upload_name_is_taken(name, err);
}

static enum status make_durable(const struct store *store, const struct upload *upload,
                                struct error *err)
{
    char folder[PATH_MAX];
    if (fsync(upload->fd))
        return error_errno(err, errno, "cannot store the upload");
    TRY(store_path(store, UPLOADS, folder, err));
    return folder_sync(folder, err);
}

enum status upload_finish(const struct store *store, struct upload *upload, const char *name,
                          bool may_replace, struct error *err)
{
    assert(upload->fd >= 0);
    struct stamp stamp;
    struct file_type type;
    struct txn txn;
    TRY(file_stamp(upload->fd, &stamp, err));
    enum status status = file_type_of_content(upload->fd, stamp.size, &type, err);
    if (status != STATUS_OK)
        return status == STATUS_BAD_FILE ? STATUS_OK : status;
    if (type.kind == KIND_MODEL)
        TRY(make_durable(store, upload, err));
    if (may_replace)
        return STATUS_OK;
    TRY(txn_read(store->catalog, &txn, err));
    status = check_name(&txn, upload, type.kind, name, err);
    txn_close(&txn);
    return status;
}

static enum status is_in_use(struct txn *txn, const struct source *source, bool *used,
                             struct error *err)
{
    const char *path;
    TRY(registry_source_path(txn, source->name, &path, err));
    *used = !strcmp(path, source->path);
    return STATUS_OK;
}

static enum status forget(struct txn *txn, void *path, struct error *err)
{
    return source_remove(txn, path, "", err);
}

/* When in doubt, the file stays. It looks as a writer, so that it sees the last commit even of a
 * killed process, and so that any later job's commit finds that its owner has gone. */
static void remove_if_unused(const struct store *store, const char *path)
{
    struct error ignored;
    struct source source;
    struct txn txn;
    bool used = false;
    enum status status = txn_write(store->catalog, &txn, &ignored);
    if (status == STATUS_OK)
        status = source_find(&txn, path, "", &source, &ignored);
    bool is_known = status == STATUS_OK;
    if (is_known)
        status = is_in_use(&txn, &source, &used, &ignored);
    txn_close(&txn);
    if (used || (status != STATUS_OK && status != STATUS_NOT_FOUND))
        return;
    unlink(path);
    if (is_known)
        disk_reserve_write(store, store->catalog, forget, (void *)path, &ignored);
}

void upload_close(const struct store *store, struct upload *upload)
{
    if (upload->fd >= 0)
        remove_if_unused(store, upload->path);
    file_close(&upload->fd);
}

void upload_discard(struct upload *upload)
{
    if (upload->fd >= 0)
        unlink(upload->path);
    file_close(&upload->fd);
}

void upload_collect(const struct store *store)
{
    struct error ignored;
    char folder[PATH_MAX];
    DIR *entries =
        store_path(store, UPLOADS, folder, &ignored) == STATUS_OK ? opendir(folder) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct upload upload;
        if (entry->d_name[0] == '.' ||
            snprintf(upload.path, PATH_MAX, "%s/%s", folder, entry->d_name) >= PATH_MAX)
            continue;
        upload.fd = open(upload.path, O_RDONLY | O_CLOEXEC);
        if (upload.fd >= 0 && flock(upload.fd, LOCK_EX | LOCK_NB))
            file_close(&upload.fd);
        upload_close(store, &upload);
    }
    closedir(entries);
}
