/* A hash table of descriptors, keyed by path and stamp. Those without users wait in a queue, from
 * whose old end they are closed. */
#include "store/tensors/registry/file_cache.h"

#include "base/hash.h"
#include "base/ticker.h"
#include "store/core/confinement.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>

enum { BUCKETS = 1024, SWEEP_MS = 5000 };

/* Inode numbers repeat between file systems, so the path is part of it. */
struct file_key {
    uint64_t path_hash;
    struct stamp stamp;
};

struct open_file {
    struct file_key key;
    struct file_cache *cache;
    int fd;
    bool is_local;  /* see file_is_on_local_disk() */
    bool is_stale;  /* its path has failed a check, so clients that retry do not keep it open */
    unsigned users; /* leases and holds */
    unsigned holds;
    uint64_t idle_since; /* in sweeps */
    LIST_ENTRY(open_file) in_bucket;
    TAILQ_ENTRY(open_file) in_idle;
};

struct file_cache {
    pthread_mutex_t lock;
    struct ticker sweeper;
    struct file_maps *maps;
    uint64_t sweeps;
    size_t idle_count, held_count;
    TAILQ_HEAD(, open_file) idle;
    LIST_HEAD(, open_file) buckets[BUCKETS];
};

/* With the lock held. Closes what has been idle since before a sweep, or is more than may be idle.
 * Closing the last descriptor of a deleted file can be slow, so it is done outside the lock. */
static void close_idle(struct file_cache *cache, uint64_t before)
{
    for (struct open_file *open; (open = TAILQ_FIRST(&cache->idle));) {
        if (open->idle_since >= before && cache->idle_count <= FILE_CACHE_MAX_IDLE)
            return;
        TAILQ_REMOVE(&cache->idle, open, in_idle);
        LIST_REMOVE(open, in_bucket);
        cache->idle_count--;
        pthread_mutex_unlock(&cache->lock);
        file_maps_forget(cache->maps, open->fd);
        file_close(&open->fd);
        free(open);
        pthread_mutex_lock(&cache->lock);
    }
}

static void sweep(void *state)
{
    struct file_cache *cache = state;
    pthread_mutex_lock(&cache->lock);
    close_idle(cache, cache->sweeps++);
    pthread_mutex_unlock(&cache->lock);
}

enum status file_cache_open(struct file_cache **cache, struct error *err)
{
    *cache = malloc(sizeof **cache);
    if (!*cache)
        return error_no_memory(err);
    **cache = (struct file_cache){PTHREAD_MUTEX_INITIALIZER, .maps = file_maps_open(), .sweeps = 1};
    TAILQ_INIT(&(*cache)->idle);
    enum status status = (*cache)->maps
                             ? ticker_start(&(*cache)->sweeper, SWEEP_MS, sweep, *cache, err)
                             : error_no_memory(err);
    if (status != STATUS_OK) {
        file_maps_close((*cache)->maps);
        free(*cache);
        *cache = NULL;
    }
    return status;
}

void file_cache_close(struct file_cache *cache)
{
    if (!cache)
        return;
    ticker_stop(&cache->sweeper);
    pthread_mutex_lock(&cache->lock);
    close_idle(cache, UINT64_MAX);
    pthread_mutex_unlock(&cache->lock);
    file_maps_close(cache->maps);
    free(cache);
}

static enum status changed(const struct model_file *file, struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "the file \"%s\" has changed since it was registered; ingest it again, or "
                     "register its regions again",
                     file->relative);
}

uint64_t model_file_target(const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return TARGET_MISSING;
    return strcmp(real, path) != 0 ? hash_64(view_of(real), 0) | 4 : TARGET_NO_LINKS;
}

/* FUSE may give a file a new inode number at any time. But so does a link that is pointed at
 * another file, whose size and times agree if both were written in one tick. */
static bool is_registered(const struct model_file *file, struct stamp now)
{
    /* A chmod of the store must not fail a request that has just had the upload checked. */
    if (file->is_upload)
        now.changed_ns = file->stamp.changed_ns;
    return stamp_same_data(now, file->stamp) &&
           (now.inode == file->stamp.inode || file->target_hash == TARGET_NOT_NOTED ||
            model_file_target(file->path) == file->target_hash);
}

/* By path, and not by descriptor, which would miss a link that was pointed elsewhere and a folder
 * that was swapped for another. */
enum status model_file_check(const struct model_file *file, struct error *err)
{
    struct stat info;
    if (!stat(file->path, &info))
        return is_registered(file, stamp_of(&info)) ? STATUS_OK : changed(file, err);
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ESTALE)
        return error_errno(err, errno, "cannot examine \"%s\"", file->relative);
    return error_set(err, STATUS_CONFLICT,
                     "the file \"%s\" has been removed since it was registered; restore it and "
                     "ingest it again (or register its regions again), or delete the model",
                     file->relative);
}

/* A rename or a removal sets a file's change time. While its path still leads to it, a new change
 * time may instead be a write whose modification time was put back. */
static enum status check_held(const struct model_file *file, struct error *err)
{
    struct stat held, named;
    if (fstat(file->held->fd, &held))
        return error_errno(err, errno, "cannot examine \"%s\"", file->relative);
    struct stamp now = stamp_of(&held);
    if (stamp_same_data(now, file->stamp))
        return STATUS_OK;
    if (now.size != file->stamp.size || now.modified_ns != file->stamp.modified_ns)
        return changed(file, err);
    if (!held.st_nlink || file->is_upload)
        return STATUS_OK;
    bool has_left = stat(file->path, &named)
                        ? errno == ENOENT
                        : named.st_ino != held.st_ino || named.st_dev != held.st_dev;
    return has_left ? STATUS_OK : changed(file, err);
}

/* Where the file lies was checked when it was registered, and its stamp shows that it is still
 * that file. So a model that slabd-ingest registered from any folder can be served. */
static enum status open_registered(const struct model_file *file, int *fd, struct error *err)
{
    struct stamp stamp;
    TRY(model_file_check(file, err));
    if (confinement_open(NULL, file->path, fd, &stamp, err) != STATUS_OK) {
        TRY(model_file_check(file, err));
        return error_context(err, "\"%s\"", file->relative);
    }
    if (is_registered(file, stamp))
        return STATUS_OK;
    file_close(fd);
    return changed(file, err);
}

/* These three are called with the lock held. */
static struct open_file *find_open(struct file_cache *cache, const struct file_key *key)
{
    struct open_file *open = LIST_FIRST(&cache->buckets[key->path_hash % BUCKETS]);
    while (open && memcmp(&open->key, key, sizeof *key) != 0)
        open = LIST_NEXT(open, in_bucket);
    return open;
}

static void add_user(struct open_file *open)
{
    if (open->users++)
        return;
    TAILQ_REMOVE(&open->cache->idle, open, in_idle);
    open->cache->idle_count--;
}

static void drop_user(struct open_file *open)
{
    struct file_cache *cache = open->cache;
    if (--open->users)
        return;
    cache->idle_count++;
    open->idle_since = open->is_stale ? 0 : cache->sweeps;
    if (open->is_stale)
        TAILQ_INSERT_HEAD(&cache->idle, open, in_idle);
    else
        TAILQ_INSERT_TAIL(&cache->idle, open, in_idle);
}

/* Opens the file and becomes a user of it. Another thread may have done so meanwhile. */
static enum status open_shared(struct file_cache *cache, const struct model_file *file,
                               const struct file_key *key, struct open_file **open,
                               struct error *err)
{
    int fd;
    TRY(open_registered(file, &fd, err));
    bool is_local = file_is_on_local_disk(fd);
    pthread_mutex_lock(&cache->lock);
    if ((*open = find_open(cache, key))) {
        add_user(*open);
    } else if ((*open = malloc(sizeof **open))) {
        **open = (struct open_file){*key, cache, fd, is_local, .users = 1};
        LIST_INSERT_HEAD(&cache->buckets[key->path_hash % BUCKETS], *open, in_bucket);
        fd = -1;
    }
    pthread_mutex_unlock(&cache->lock);
    file_close(&fd);
    return *open ? STATUS_OK : error_no_memory(err);
}

enum status file_lease_begin(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct file_lease *lease,
                             struct error *err)
{
    struct file_key key = {hash_64(view_of(file->path), 0), file->stamp};
    pthread_mutex_lock(&cache->lock);
    struct open_file *open = find_open(cache, &key);
    if (open && budget && !open->is_local)
        open = NULL;
    if (open)
        add_user(open);
    pthread_mutex_unlock(&cache->lock);
    if (!open && budget)
        return error_set(err, STATUS_WOULD_BLOCK, "reaching the file may take long");
    if (!open)
        TRY(open_shared(cache, file, &key, &open, err));
    *lease = (struct file_lease){open->fd, open, open->is_local ? cache->maps : NULL,
                                 .may_wait = !budget};
    return STATUS_OK;
}

enum status file_lease_end(struct file_cache *cache, const struct model_file *file,
                           struct file_lease *lease, enum status status, struct error *err)
{
    enum status unchanged = file->held ? check_held(file, err) : model_file_check(file, err);
    pthread_mutex_lock(&cache->lock);
    lease->open->is_stale = unchanged != STATUS_OK;
    drop_user(lease->open);
    if (lease->may_wait)
        close_idle(cache, 0);
    pthread_mutex_unlock(&cache->lock);
    TRY(unchanged);
    return status == STATUS_OK ? STATUS_OK : error_context(err, "\"%s\"", file->relative);
}

enum status file_cache_check(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct error *err)
{
    struct file_lease lease;
    TRY(file_lease_begin(cache, file, budget, &lease, err));
    return file_lease_end(cache, file, &lease, STATUS_OK, err);
}

/* It may run in an event loop, so it leaves the closing to the next lease or sweep. */
static void release_hold(void *state)
{
    struct open_file *open = state;
    struct file_cache *cache = open->cache;
    pthread_mutex_lock(&cache->lock);
    if (!--open->holds)
        cache->held_count--;
    drop_user(open);
    pthread_mutex_unlock(&cache->lock);
}

static bool take_hold(struct open_file *open)
{
    struct file_cache *cache = open->cache;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    pthread_mutex_lock(&cache->lock);
    bool has_room = open->holds || cache->held_count < limit.rlim_cur / 4;
    if (has_room) {
        add_user(open);
        if (!open->holds++)
            cache->held_count++;
    }
    pthread_mutex_unlock(&cache->lock);
    return has_room;
}

enum status file_cache_hold(struct file_cache *cache, struct model_file *file,
                            const struct read_budget *budget, struct arena *arena,
                            struct error *err)
{
    struct file_lease lease;
    if (file->held)
        return STATUS_OK;
    TRY(file_lease_begin(cache, file, budget, &lease, err));
    struct open_file *held = take_hold(lease.open) ? lease.open : NULL;
    enum status status = held ? arena_defer(arena, release_hold, held, err) : STATUS_OK;
    TRY(file_lease_end(cache, file, &lease, status, err));
    file->held = held;
    return STATUS_OK;
}
