/* Creates and opens a store: its format file, its LMDB environments and its locks. */
#include "store/core/store.h"

#include "base/file.h"
#include "store/core/disk_reserve.h"
#include "store/core/host_lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

const char *const CATALOG_NAMES[CATALOG_TABLES] = {
    [TABLE_COUNTERS] = "counters",
    [TABLE_MODELS] = "models",
    [TABLE_MODEL_DETAILS] = "model_details",
    [TABLE_TENSORS] = "tensors",
    [TABLE_TRAJECTORIES] = "trajectories",
    [TABLE_TRAJECTORY_IDS] = "trajectory_ids",
    [TABLE_GROUP_REFS] = "group_refs",
    [TABLE_COLUMNS] = "columns",
    [TABLE_FRAME_HASHES] = "frame_hashes",
    [TABLE_SOURCES] = "sources",
    [TABLE_JOBS] = "jobs",
    [TABLE_JOB_FILES] = "job_files",
    [TABLE_PENDING_JOBS] = "pending_jobs",
    [TABLE_RETIRED] = "retired",
    [TABLE_DATASETS] = "datasets",
    [TABLE_DATASET_FRAMES] = "dataset_frames",
    [TABLE_DATASET_HOLDS] = "dataset_holds",
    [TABLE_GROWTH] = "growth",
    [TABLE_HASH_RUNS] = "hash_runs",
    [TABLE_FRAME_ENDS] = "frame_ends",
};
static const char *const SHARD_NAMES[] = {[TABLE_GROUPS] = "groups", [TABLE_PACKS] = "packs"};

/* Plain text, so that a store of another format is known without opening LMDB. Written last when
 * a store is created, so a store that has it is complete. */
static const char FORMAT_FILE[] = "format";

enum status store_path(const struct store *store, const char *name, char path[PATH_MAX],
                       struct error *err)
{
    if (snprintf(path, PATH_MAX, "%s/%s", store->path, name) >= PATH_MAX)
        return error_errno(err, ENAMETOOLONG, "cannot use the store");
    return STATUS_OK;
}

static bool take_setting(struct view *text, const char *name, uint64_t *value)
{
    struct view line;
    return view_split(text, '\n', &line) && view_starts_with(line, view_of(name)) &&
           view_to_u64(view_after(line, strlen(name)), value);
}

static enum status parse_format(struct store *store, struct view text, struct error *err)
{
    uint64_t format, shards, older;
    bool has_format = take_setting(&text, "slabd store format ", &format);
    if (has_format && format > STORE_FORMAT)
        return error_set(err, STATUS_CONFLICT,
                         "the store %s has format %" PRIu64
                         ", and this slabd reads up to format %d; upgrade slabd",
                         store->path, format, STORE_FORMAT);
    if (!has_format || !format || !take_setting(&text, "shards ", &shards) || !shards ||
        shards > STORE_MAX_SHARDS)
        return error_set(err, STATUS_DAMAGED, "%s/%s is not the format file of a slabd store",
                         store->path, FORMAT_FILE);
    store->shard_count = (unsigned)shards;
    store->format = (unsigned)format;
    store->migrating_from = take_setting(&text, "migrating from ", &older) ? (unsigned)older : 0;
    return STATUS_OK;
}

/* Leaves the shard count at 0 if there is no store yet. */
static enum status read_format(struct store *store, int folder, struct error *err)
{
    char text[256];
    int fd = openat(folder, FORMAT_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return STATUS_OK;
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    enum status status =
        size < 0 ? error_errno(err, errno, "cannot read %s/%s", store->path, FORMAT_FILE)
                 : parse_format(store, (struct view){text, (size_t)size}, err);
    file_close(&fd);
    return status;
}

enum status store_write_format(const struct store *store, struct error *err)
{
    static const char DRAFT[] = "format.new";
    int folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool written =
        fd >= 0 &&
        dprintf(fd, "slabd store format %u\nshards %u\n", store->format, store->shard_count) > 0 &&
        (!store->migrating_from || dprintf(fd, "migrating from %u\n", store->migrating_from) > 0) &&
        !fsync(fd) && !fsync(folder) && !renameat(folder, DRAFT, folder, FORMAT_FILE) &&
        !fsync(folder);
    enum status status =
        written ? STATUS_OK
                : error_errno(err, errno, "cannot write %s/%s", store->path, FORMAT_FILE);
    file_close(&fd);
    file_close(&folder);
    return status;
}

enum opening { OPEN_NEW, OPEN_EXISTING, OPEN_AS_IS };

static enum status open_db(const struct store *store, const char *name, enum opening opening,
                           const char *const *tables, size_t count, struct db **db,
                           struct error *err)
{
    char path[PATH_MAX];
    struct stat info = {0};
    TRY(store_path(store, name, path, err));
    if (stat(path, &info) && errno != ENOENT)
        return error_errno(err, errno, "cannot examine %s", path);
    /* LMDB would take a lost or emptied file for a new one. */
    if (opening != OPEN_NEW && !info.st_size)
        return error_set(err, STATUS_DAMAGED, "%s is missing or empty; restore it from a backup",
                         path);
    struct db_opening how = {.files = store->shard_count + 1, .as_is = opening == OPEN_AS_IS};
    return db_open_with(path, tables, count, how, db, err);
}

static enum status open_files(struct store *store, enum opening opening, struct error *err)
{
    TRY(open_db(store, "catalog.mdb", opening, CATALOG_NAMES, CATALOG_TABLES, &store->catalog,
                err));
    for (unsigned i = 0; i < store->shard_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "shard-%u.mdb", i);
        TRY(open_db(store, name, opening, SHARD_NAMES, SHARD_TABLES, &store->shards[i], err));
    }
    return STATUS_OK;
}

static bool needs_migration(const struct store *store)
{
    return store->shard_count && (store->format < STORE_FORMAT || store->migrating_from);
}

static enum status open_or_create(struct store *store, int folder, unsigned shards,
                                  struct error *err)
{
    bool exists = store->shard_count > 0;
    if (needs_migration(store))
        return error_set(err, STATUS_CONFLICT,
                         "the store %s has an older format; start slabd on it, which migrates it",
                         store->path);
    if (exists && shards && shards != store->shard_count)
        return error_set(
            err, STATUS_CONFLICT,
            "the store %s has %u shards, not %u; leave out --shards or use a new store",
            store->path, store->shard_count, shards);
    if (!exists)
        store->shard_count = shards ? shards : STORE_DEFAULT_SHARDS;
    store->format = STORE_FORMAT;
    TRY(host_lock_take(folder, store->path, &store->host_lock, err));
    TRY(open_files(store, exists ? OPEN_EXISTING : OPEN_NEW, err));
    /* A store on a full disk must still open, to be read and to have something deleted. */
    disk_reserve_restore(store, err);
    return exists ? STATUS_OK : store_write_format(store, err);
}

static enum status open_as_is(struct store *store, int folder, struct error *err)
{
    TRY(host_lock_take(folder, store->path, &store->host_lock, err));
    return open_files(store, OPEN_AS_IS, err);
}

static enum status lock_path(const char *path, int flags, int how, int *fd, struct error *err)
{
    *fd = open(path, flags | O_CLOEXEC, 0666);
    int result = -1;
    while (*fd >= 0 && (result = flock(*fd, how)) && errno == EINTR)
        continue;
    if (!result)
        return STATUS_OK;
    if (errno == EWOULDBLOCK)
        error_format(err, STATUS_BUSY, 0, "an ingest holds the store's lock");
    else
        error_format_errno(err, errno, "cannot lock %s", path);
    file_close(fd);
    return error_status(err);
}

/* Locks the folder and reads its format. Every slabd, of any version, holds that lock until it has
 * the host lock, so two cannot create the same store, and none can slip into a migration. */
static enum status begin_opening(const char *path, struct store *store, int *folder,
                                 struct error *err)
{
    *store = (struct store){.host_lock = -1};
    *folder = -1;
    if (!realpath(path, store->path))
        return error_errno(err, errno, "cannot open the store %s", path);
    TRY(lock_path(store->path, O_RDONLY | O_DIRECTORY, LOCK_EX, folder, err));
    return read_format(store, *folder, err);
}

static enum status end_opening(struct store *store, int folder, enum status status)
{
    if (status != STATUS_OK)
        store_close(store);
    file_close(&folder);
    return status;
}

enum status store_open(const char *path, unsigned shards, struct store *store, struct error *err)
{
    int folder;
    *store = (struct store){0};
    if (shards > STORE_MAX_SHARDS)
        return error_set(err, STATUS_BAD_REQUEST, "a store has at most %d shards",
                         STORE_MAX_SHARDS);
    TRY(folder_create(path, err));
    enum status status = begin_opening(path, store, &folder, err);
    if (status == STATUS_OK)
        status = open_or_create(store, folder, shards, err);
    return end_opening(store, folder, status);
}

enum status store_open_as_is(const char *path, struct store *store, struct error *err)
{
    int folder;
    *store = (struct store){0};
    TRY(store_check_exists(path, err));
    enum status status = begin_opening(path, store, &folder, err);
    if (status == STATUS_OK)
        status = open_as_is(store, folder, err);
    return end_opening(store, folder, status);
}

enum status store_is_in_use(const struct store *store, struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "the store %s has format %u and another process has it open; stop that, and "
                     "it migrates to format %d at the next start",
                     store->path, store->migrating_from ? store->migrating_from : store->format,
                     STORE_FORMAT);
}

static enum status open_alone(struct store *store, int folder, struct error *err)
{
    TRY(host_lock_take(folder, store->path, &store->host_lock, err));
    if (host_lock_is_shared(store->host_lock))
        return store_is_in_use(store, err);
    return open_files(store, OPEN_AS_IS, err);
}

enum status store_with_old_format(const char *path, migration_fn *migrate, void *context,
                                  struct error *err)
{
    struct store store;
    int folder;
    if (store_check_exists(path, err) != STATUS_OK)
        return STATUS_OK;
    enum status status = begin_opening(path, &store, &folder, err);
    if (status == STATUS_OK && needs_migration(&store) &&
        (status = open_alone(&store, folder, err)) == STATUS_OK)
        status = migrate(&store, context, err);
    store_close(&store);
    file_close(&folder);
    return status;
}

enum status store_check_exists(const char *path, struct error *err)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/%s", path, FORMAT_FILE);
    if (access(file, F_OK) && errno != EACCES)
        return error_set(err, STATUS_NOT_FOUND,
                         "there is no store in \"%s\"; name one with --store", path);
    return STATUS_OK;
}

enum status store_open_existing(const char *path, struct store *store, struct error *err)
{
    *store = (struct store){0};
    TRY(store_check_exists(path, err));
    return store_open(path, 0, store, err);
}

void store_close(struct store *store)
{
    for (unsigned i = 0; i < store->shard_count; i++)
        db_close(store->shards[i]);
    db_close(store->catalog);
    if (*store->path)
        file_close(&store->host_lock);
    *store = (struct store){0};
}

unsigned shard_of_key(struct hash key, unsigned shard_count)
{
    return (unsigned)(big_endian_load(key.bytes + 8, 8) % shard_count);
}

static enum status take_lock(const struct store *store, int how, int *fd, struct error *err)
{
    char path[PATH_MAX];
    *fd = -1;
    TRY(store_path(store, "ingest.lock", path, err));
    TRY(lock_path(path, O_RDWR | O_CREAT, how, fd, err));
    /* The last holder may have been killed, and this one decides from snapshots what to free and
     * what need not be written. */
    enum status status = db_catch_up(store->catalog, err);
    for (unsigned i = 0; i < store->shard_count && status == STATUS_OK; i++)
        status = db_catch_up(store->shards[i], err);
    if (status != STATUS_OK)
        file_close(fd);
    return status;
}

enum status store_lock(const struct store *store, int *fd, struct error *err)
{
    return take_lock(store, LOCK_EX, fd, err);
}

enum status store_try_lock(const struct store *store, int *fd, struct error *err)
{
    return take_lock(store, LOCK_EX | LOCK_NB, fd, err);
}

enum status store_clear_scratch(const struct store *store, struct error *err)
{
    char path[PATH_MAX];
    TRY(store_path(store, STORE_SCRATCH, path, err));
    TRY(folder_create(path, err));
    DIR *entries = opendir(path);
    if (!entries)
        return error_errno(err, errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.')
            unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    return STATUS_OK;
}
