/* Finds caches by name, and shares out the few slots in which one is attached to its file.
 *
 *   free --lease--> changing --attached--> idle <--lease, release--> leased
 *    ^                 |                    |                          |
 *    +-----failed------'                    | evicted or deleted       | deleted
 *    |                                      v                          |
 *    `----------------------------------- changing <-------------------'
 *
 * A slot is changing while one thread works on its file without the lock, and others wait for it.
 * Deleting first waits for the leases to end. */
#include "store/cache/caches.h"

#include "base/file.h"
#include "base/log.h"
#include "base/ticker.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { SYNC_MS = 1000 };

/* Room for one cache to be attached to its file. */
struct cache_slot {
    struct cache *cache; /* NULL if it is free */
    unsigned leases;
    bool is_changing; /* one thread is attaching, detaching or deleting the cache */
    uint64_t last_use;
};

/* Nothing waits for the disk under `lock`, except the first loading. */
struct caches {
    struct cache_shared shared;
    FILE *log;
    pthread_mutex_t lock;
    pthread_mutex_t creating;
    pthread_cond_t changed;
    struct ticker syncer;
    int owner_fd; /* -1 until the caches are loaded */
    uint64_t uses;
    struct cache_slot slots[MAX_ATTACHED_CACHES];
    size_t count;
    struct cache *by_name[MAX_CACHES];
};

/* Where the cache of this name is, or would go. */
static size_t position_of(const struct caches *caches, const char *name)
{
    size_t low = 0;
    for (size_t high = caches->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(cache_name(caches->by_name[middle]), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct caches *caches, struct cache *cache)
{
    size_t at = position_of(caches, cache_name(cache));
    for (size_t i = caches->count++; i > at; i--)
        caches->by_name[i] = caches->by_name[i - 1];
    caches->by_name[at] = cache;
}

static void forget(struct caches *caches, const struct cache *cache)
{
    for (size_t i = position_of(caches, cache_name(cache)); i + 1 < caches->count; i++)
        caches->by_name[i] = caches->by_name[i + 1];
    caches->count--;
}

static enum status check_room(const struct caches *caches, struct error *err)
{
    if (caches->count < MAX_CACHES)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE, "a store has at most %d caches; delete one",
                     MAX_CACHES);
}

static enum status read_cache(struct caches *caches, const char *file, struct txn *txn,
                              struct cache **cache, struct error *err)
{
    struct cache_settings settings;
    struct cache_counts counts;
    char expected[CACHE_FILE_NAME_SIZE];
    TRY(cache_file_read(txn, &settings, &counts, err));
    cache_file_name(settings.name, expected);
    if (strcmp(file, expected) != 0)
        return error_set(err, STATUS_DAMAGED, "its cache belongs in %s", expected);
    TRY(check_room(caches, err));
    return cache_open(&caches->shared, &settings, &counts, cache, err);
}

/* Only a shortage that may pass is a failure. A cache that is passed over can be made again. */
static enum status load_file(struct caches *caches, const char *file, struct error *err)
{
    struct db *db;
    struct txn txn = {0};
    struct cache *cache = NULL;
    enum status status = cache_file_open(caches->shared.store, file, &db, err);
    if (status == STATUS_OK)
        status = txn_read(db, &txn, err);
    if (status == STATUS_OK)
        status = read_cache(caches, file, &txn, &cache, err);
    txn_close(&txn);
    db_close(db);
    if (status == STATUS_BUSY || status == STATUS_NO_MEMORY)
        return status;
    if (status == STATUS_OK) {
        cache_trim(cache);
        insert(caches, cache);
    } else {
        log_line(caches->log, "slabd: passing over %s: %s", file, err->message);
    }
    return STATUS_OK;
}

static enum status load_files(struct caches *caches, struct arena *arena, struct error *err)
{
    const char **files;
    size_t count;
    cache_file_remove_drafts(caches->shared.store);
    TRY(cache_file_list(caches->shared.store, arena, &files, &count, err));
    for (size_t i = 0; i < count; i++)
        TRY(load_file(caches, files[i], err));
    return STATUS_OK;
}

/* Counts and waiting samples live in memory, so two servers cannot share a cache. */
static enum status take_ownership(struct caches *caches, struct error *err)
{
    char path[PATH_MAX];
    TRY(store_path(caches->shared.store, CACHE_FOLDER, path, err));
    TRY(folder_create(path, err));
    TRY(store_path(caches->shared.store, CACHE_FOLDER "/owner.lock", path, err));
    caches->owner_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (caches->owner_fd >= 0 && !flock(caches->owner_fd, LOCK_EX | LOCK_NB))
        return STATUS_OK;
    if (errno != EWOULDBLOCK)
        return error_errno(err, errno, "cannot lock the store's caches");
    return error_set(err, STATUS_CONFLICT,
                     "another server is using this store's caches; ask that one, or stop it");
}

bool caches_exist(const struct caches *caches)
{
    char path[PATH_MAX];
    struct error ignored;
    return store_path(caches->shared.store, CACHE_FOLDER, path, &ignored) == STATUS_OK &&
           !access(path, F_OK);
}

static void unload(struct caches *caches)
{
    while (caches->count)
        cache_close(caches->by_name[--caches->count]);
    file_close(&caches->owner_fd);
}

static enum status load(struct caches *caches, struct error *err)
{
    struct arena arena = {0};
    if (caches->owner_fd >= 0)
        return STATUS_OK;
    enum status status = take_ownership(caches, err);
    if (status == STATUS_OK)
        status = load_files(caches, &arena, err);
    if (status != STATUS_OK)
        unload(caches);
    arena_close(&arena);
    return status;
}

static enum status find(struct caches *caches, const char *name, struct cache **cache,
                        struct error *err)
{
    TRY(load(caches, err));
    size_t at = position_of(caches, name);
    if (at == caches->count || strcmp(cache_name(caches->by_name[at]), name) != 0)
        return error_set(err, STATUS_NOT_FOUND,
                         "there is no cache named \"%.200s\"; PUT it with a config to make it",
                         name);
    *cache = caches->by_name[at];
    return STATUS_OK;
}

static struct cache_slot *slot_of(struct caches *caches, const struct cache *cache)
{
    for (struct cache_slot *slot = caches->slots; slot < caches->slots + MAX_ATTACHED_CACHES;
         slot++)
        if (slot->cache == cache)
            return slot;
    return NULL;
}

/* A free slot, or else the one that has been idle longest; NULL if all are busy. */
static struct cache_slot *spare_slot(struct caches *caches)
{
    struct cache_slot *spare = NULL;
    for (struct cache_slot *slot = caches->slots; slot < caches->slots + MAX_ATTACHED_CACHES;
         slot++)
        if (!slot->leases && !slot->is_changing && (!spare || slot->last_use < spare->last_use))
            spare = slot;
    return spare;
}

static void end_change(struct caches *caches, struct cache_slot *slot, struct cache *cache)
{
    assert(slot->is_changing && !slot->leases);
    *slot = (struct cache_slot){cache, .last_use = cache ? ++caches->uses : 0};
    pthread_cond_broadcast(&caches->changed);
}

static void vacate(struct caches *caches, struct cache_slot *slot)
{
    assert(slot->cache && !slot->leases && !slot->is_changing);
    slot->is_changing = true;
    pthread_mutex_unlock(&caches->lock);
    cache_detach(slot->cache);
    pthread_mutex_lock(&caches->lock);
    end_change(caches, slot, NULL);
}

/* Waits until the cache has a slot that is not changing, or until a free one can be had. */
static enum status find_slot(struct caches *caches, const char *name, struct cache **cache,
                             struct cache_slot **slot, struct error *err)
{
    for (;;) {
        TRY(find(caches, name, cache, err));
        *slot = slot_of(caches, *cache);
        if (!*slot)
            *slot = spare_slot(caches);
        if (!*slot || (*slot)->is_changing)
            pthread_cond_wait(&caches->changed, &caches->lock);
        else if ((*slot)->cache && (*slot)->cache != *cache)
            vacate(caches, *slot);
        else
            return STATUS_OK;
    }
}

static enum status lease(struct caches *caches, const char *name, struct cache **cache,
                         struct error *err)
{
    struct cache_slot *slot;
    TRY(find_slot(caches, name, cache, &slot, err));
    if (!slot->cache) {
        *slot = (struct cache_slot){*cache, .is_changing = true};
        pthread_mutex_unlock(&caches->lock);
        enum status status = cache_attach(*cache, err);
        pthread_mutex_lock(&caches->lock);
        end_change(caches, slot, status == STATUS_OK ? *cache : NULL);
        TRY(status);
    }
    slot->leases++;
    slot->last_use = ++caches->uses;
    return STATUS_OK;
}

enum status caches_lease(struct caches *caches, const char *name, struct cache **cache,
                         struct error *err)
{
    pthread_mutex_lock(&caches->lock);
    enum status status = lease(caches, name, cache, err);
    pthread_mutex_unlock(&caches->lock);
    return status;
}

static void release(struct caches *caches, struct cache_slot *slot)
{
    assert(slot && slot->leases);
    if (!--slot->leases)
        pthread_cond_broadcast(&caches->changed);
}

void caches_release(struct caches *caches, struct cache *cache)
{
    pthread_mutex_lock(&caches->lock);
    release(caches, slot_of(caches, cache));
    pthread_mutex_unlock(&caches->lock);
}

static enum status create(struct caches *caches, const struct cache_settings *settings,
                          struct error *err)
{
    struct cache_counts counts = {0};
    struct cache *cache;
    struct db *db;
    TRY(cache_open(&caches->shared, settings, &counts, &cache, err));
    enum status status =
        cache_file_replace(caches->shared.store, settings, NULL, 0, &counts, &db, err);
    if (!db) {
        cache_close(cache);
        return status;
    }
    db_close(db);
    pthread_mutex_lock(&caches->lock);
    insert(caches, cache);
    pthread_mutex_unlock(&caches->lock);
    return status;
}

enum status caches_create(struct caches *caches, const struct cache_settings *settings,
                          bool *created, struct error *err)
{
    struct cache *cache;
    pthread_mutex_lock(&caches->creating);
    pthread_mutex_lock(&caches->lock);
    enum status status = find(caches, settings->name, &cache, err);
    *created = status == STATUS_NOT_FOUND;
    if (*created)
        status = check_room(caches, err);
    pthread_mutex_unlock(&caches->lock);
    if (*created && status == STATUS_OK)
        status = create(caches, settings, err);
    pthread_mutex_unlock(&caches->creating);
    return status;
}

/* A slot keeps others off the cache, which stays listed until its file has gone, so that a new one
 * of its name is not made too soon. It is not attached for this, as its file may be damaged. */
static enum status take_out(struct caches *caches, const char *name, struct cache **removed,
                            struct error *err)
{
    struct cache *cache;
    struct cache_slot *slot;
    TRY(find_slot(caches, name, &cache, &slot, err));
    struct cache *attached = slot->cache;
    slot->cache = cache;
    slot->is_changing = true;
    while (slot->leases)
        pthread_cond_wait(&caches->changed, &caches->lock);
    pthread_mutex_unlock(&caches->lock);
    enum status status = cache_file_remove(caches->shared.store, name, err);
    pthread_mutex_lock(&caches->lock);
    end_change(caches, slot, status == STATUS_OK ? NULL : attached);
    if (status == STATUS_OK) {
        forget(caches, cache);
        *removed = cache;
    }
    return status;
}

enum status caches_delete(struct caches *caches, const char *name, struct error *err)
{
    struct cache *removed = NULL;
    pthread_mutex_lock(&caches->lock);
    enum status status = take_out(caches, name, &removed, err);
    pthread_mutex_unlock(&caches->lock);
    cache_close(removed);
    return status;
}

enum status caches_describe(struct caches *caches, const char *name, cache_describe_fn *describe,
                            void *state, struct error *err)
{
    struct cache *cache = NULL;
    pthread_mutex_lock(&caches->lock);
    enum status status = name ? find(caches, name, &cache, err) : load(caches, err);
    if (cache)
        cache_describe(cache, describe, state);
    for (size_t i = 0; !name && i < caches->count; i++)
        cache_describe(caches->by_name[i], describe, state);
    pthread_mutex_unlock(&caches->lock);
    return status;
}

static void sync_slot(struct caches *caches, struct cache_slot *slot)
{
    if (!slot->cache || slot->is_changing)
        return;
    struct cache *cache = slot->cache;
    slot->leases++;
    pthread_mutex_unlock(&caches->lock);
    cache_sync(cache);
    pthread_mutex_lock(&caches->lock);
    release(caches, slot);
}

static void sync_all(void *state)
{
    struct caches *caches = state;
    pthread_mutex_lock(&caches->lock);
    for (size_t i = 0; i < MAX_ATTACHED_CACHES; i++)
        sync_slot(caches, &caches->slots[i]);
    pthread_mutex_unlock(&caches->lock);
}

enum status caches_open(const struct store *store, uint64_t cap, FILE *log, struct caches **caches,
                        struct error *err)
{
    *caches = malloc(sizeof **caches);
    if (!*caches)
        return error_no_memory(err);
    **caches = (struct caches){{store, cap},
                               log,
                               PTHREAD_MUTEX_INITIALIZER,
                               PTHREAD_MUTEX_INITIALIZER,
                               PTHREAD_COND_INITIALIZER,
                               .owner_fd = -1};
    if (ticker_start(&(*caches)->syncer, SYNC_MS, sync_all, *caches, err) == STATUS_OK)
        return STATUS_OK;
    free(*caches);
    *caches = NULL;
    return error_status(err);
}

void caches_close(struct caches *caches)
{
    if (!caches)
        return;
    ticker_stop(&caches->syncer);
    for (size_t i = 0; i < MAX_ATTACHED_CACHES; i++) {
        assert(!caches->slots[i].leases);
        if (caches->slots[i].cache)
            cache_detach(caches->slots[i].cache);
    }
    unload(caches);
    sample_codec_close(&caches->shared.codec);
    free(caches);
}
