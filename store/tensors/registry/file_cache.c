/* A small table of descriptors, keyed by path and stamp. A file has WAYS slots that it may take. */
#include "store/tensors/registry/file_cache.h"

#include "base/hash.h"
#include "base/ticker.h"
#include "store/core/confinement.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { WAYS = 8, SWEEP_MS = 5000 };

/* Inode numbers repeat between file systems, so the path is part of it. */
struct file_key {
    uint64_t path_hash;
    struct stamp stamp;
};

struct file_slot {
    struct file_key key;
    int fd;        /* -1 in an empty slot */
    bool is_local; /* see file_is_on_local_disk() */
    unsigned leases;
    uint64_t last_use;
};

struct file_cache {
    pthread_mutex_t lock;
    struct ticker sweeper;
    uint64_t uses;
    uint64_t uses_at_sweep;
    struct file_slot slots[FILE_CACHE_SLOTS];
};

/* Closing the last descriptor of a deleted file can be slow, so it is done outside the lock. */
static void close_unused(struct file_cache *cache, uint64_t since)
{
    for (struct file_slot *slot = cache->slots; slot < cache->slots + FILE_CACHE_SLOTS; slot++) {
        int fd = slot->fd;
        if (fd < 0 || slot->leases || slot->last_use > since)
            continue;
        *slot = (struct file_slot){.fd = -1};
        pthread_mutex_unlock(&cache->lock);
        file_close(&fd);
        pthread_mutex_lock(&cache->lock);
    }
}

static void sweep(void *state)
{
    struct file_cache *cache = state;
    pthread_mutex_lock(&cache->lock);
    close_unused(cache, cache->uses_at_sweep);
    cache->uses_at_sweep = cache->uses;
    pthread_mutex_unlock(&cache->lock);
}

enum status file_cache_open(struct file_cache **cache, struct error *err)
{
    *cache = malloc(sizeof **cache);
    if (!*cache)
        return error_no_memory(err);
    **cache = (struct file_cache){PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < FILE_CACHE_SLOTS; i++)
        (*cache)->slots[i].fd = -1;
    enum status status = ticker_start(&(*cache)->sweeper, SWEEP_MS, sweep, *cache, err);
    if (status != STATUS_OK) {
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
    for (size_t i = 0; i < FILE_CACHE_SLOTS; i++)
        file_close(&cache->slots[i].fd);
    free(cache);
}

static enum status changed(const struct model_file *file, struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "the file \"%s\" has changed since it was registered; ingest it again, or "
                     "register its regions again",
                     file->relative);
}

/* By path, and not by descriptor, which would miss a link that was pointed elsewhere and a folder
 * that was swapped for another. */
enum status model_file_check(const struct model_file *file, struct error *err)
{
    struct stat info;
    if (!stat(file->path, &info))
        return stamp_equals(stamp_of(&info), file->stamp) ? STATUS_OK : changed(file, err);
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ESTALE)
        return error_errno(err, errno, "cannot examine \"%s\"", file->relative);
    return error_set(err, STATUS_CONFLICT,
                     "the file \"%s\" has been removed since it was registered; restore it and "
                     "ingest it again (or register its regions again), or delete the model",
                     file->relative);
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
    if (stamp_equals(stamp, file->stamp))
        return STATUS_OK;
    file_close(fd);
    return changed(file, err);
}

/* The slot that holds the file; else, with `or_oldest`, the idle one that it may take. */
static struct file_slot *find_slot(struct file_cache *cache, const struct file_key *key,
                                   bool or_oldest)
{
    struct file_slot *oldest = NULL;
    for (size_t way = 0; way < WAYS; way++) {
        struct file_slot *slot = &cache->slots[(key->path_hash + way) % FILE_CACHE_SLOTS];
        if (slot->fd >= 0 && !memcmp(&slot->key, key, sizeof *key))
            return slot;
        if (or_oldest && !slot->leases && (!oldest || slot->last_use < oldest->last_use))
            oldest = slot;
    }
    return oldest;
}

/* With the lock held. */
static void lend(struct file_cache *cache, struct file_slot *slot, struct file_lease *lease)
{
    slot->leases++;
    slot->last_use = ++cache->uses;
    *lease = (struct file_lease){slot->fd, slot};
}

/* Offers the cache the lease's own descriptor. Leaves the lease alone if no slot is free. */
static void share(struct file_cache *cache, const struct file_key *key, struct file_lease *lease)
{
    int spare = -1;
    bool is_local = file_is_on_local_disk(lease->fd);
    pthread_mutex_lock(&cache->lock);
    struct file_slot *slot = find_slot(cache, key, true);
    if (slot && slot->leases) { /* another thread has opened the same file meanwhile */
        spare = lease->fd;
    } else if (slot) {
        spare = slot->fd;
        *slot = (struct file_slot){*key, lease->fd, is_local};
    }
    if (slot)
        lend(cache, slot, lease);
    pthread_mutex_unlock(&cache->lock);
    file_close(&spare);
}

enum status file_lease_begin(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct file_lease *lease,
                             struct error *err)
{
    struct file_key key = {hash_64(view_of(file->path), 0), file->stamp};
    *lease = (struct file_lease){.fd = -1};
    pthread_mutex_lock(&cache->lock);
    struct file_slot *slot = find_slot(cache, &key, false);
    if (slot && (slot->is_local || !budget))
        lend(cache, slot, lease);
    pthread_mutex_unlock(&cache->lock);
    if (lease->slot)
        return STATUS_OK;
    if (budget)
        return error_set(err, STATUS_WOULD_BLOCK, "reaching the file may take long");
    TRY(open_registered(file, &lease->fd, err));
    share(cache, &key, lease);
    return STATUS_OK;
}

enum status file_cache_check(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct error *err)
{
    struct file_lease lease;
    TRY(file_lease_begin(cache, file, budget, &lease, err));
    return file_lease_end(cache, file, &lease, STATUS_OK, err);
}

enum status file_lease_end(struct file_cache *cache, const struct model_file *file,
                           struct file_lease *lease, enum status status, struct error *err)
{
    enum status unchanged = model_file_check(file, err);
    if (lease->slot) {
        pthread_mutex_lock(&cache->lock);
        lease->slot->leases--;
        if (unchanged != STATUS_OK)
            lease->slot->last_use = 0; /* clients that retry must not keep it open */
        pthread_mutex_unlock(&cache->lock);
    } else {
        file_close(&lease->fd);
    }
    TRY(unchanged);
    return status == STATUS_OK ? STATUS_OK : error_context(err, "\"%s\"", file->relative);
}
