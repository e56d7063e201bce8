/* One cache: which samples it admits, and how they get from memory to its file.
 *
 *   cache_put() --+--> refused: not admitted, or the cache is full
 *                 +--> waiting in memory --(a sync, a flush, a detach)--> in the file
 *                 `--> in the file, with all that wait, if no more may wait
 *
 * A failed write stops the cache. It then serves what it has, and stores no more until its file is
 * rebuilt. */
#include "store/cache/cache.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_WAITING = 1024, MAX_WAITING_BYTES = 1 << 20 };

struct waiting_sample {
    uint64_t key;
    size_t at; /* in `waiting_values` */
    size_t size;
};

/* Writers take turns under `writing`, which they hold while the disk works. They take `state` only
 * for the moment of a change, so readers, who share it, do not wait for the disk. */
struct cache {
    struct cache_shared *shared;
    char *name;
    pthread_mutex_t writing;
    pthread_rwlock_t state;
    struct db *db;
    struct cache_settings settings; /* owns the config */
    struct cache_counts counts;     /* with the samples that wait; without hits and misses */
    struct cache_counts saved;      /* what the file holds */
    struct bytes waiting;           /* of struct waiting_sample, oldest first */
    struct bytes waiting_values;
    struct error stop; /* STATUS_OK while it stores */
    bool lost_samples;
    _Atomic uint64_t hits, misses;
    atomic_bool sync_is_due;
};

enum status cache_open(struct cache_shared *shared, const struct cache_settings *settings,
                       const struct cache_counts *counts, struct cache **opened, struct error *err)
{
    struct cache *cache = *opened = malloc(sizeof *cache);
    if (!cache)
        return error_no_memory(err);
    *cache = (struct cache){shared,
                            strdup(settings->name),
                            PTHREAD_MUTEX_INITIALIZER,
                            PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                            .settings = *settings,
                            .counts = *counts,
                            .saved = *counts,
                            .hits = counts->hits,
                            .misses = counts->misses};
    cache->settings.name = cache->name;
    cache->settings.config = strdup(settings->config);
    if (cache->name && cache->settings.config)
        return STATUS_OK;
    cache_close(cache);
    *opened = NULL;
    return error_no_memory(err);
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    db_close(cache->db);
    bytes_close(&cache->waiting);
    bytes_close(&cache->waiting_values);
    free((char *)cache->settings.config);
    free(cache->name);
    free(cache);
}

const char *cache_name(const struct cache *cache)
{
    return cache->name;
}

static uint64_t limit_of(const struct cache *cache, const struct cache_settings *settings)
{
    uint64_t cap = cache->shared->cap, wanted = settings->max_bytes;
    return cap && (!wanted || cap < wanted) ? cap : wanted;
}

static struct cache_counts with_reads(const struct cache *cache, struct cache_counts counts)
{
    counts.hits = cache->hits;
    counts.misses = cache->misses;
    return counts;
}

void cache_describe(struct cache *cache, cache_describe_fn *describe, void *state)
{
    pthread_rwlock_rdlock(&cache->state);
    struct cache_description description = {cache->settings, with_reads(cache, cache->counts),
                                            cache->stop.status ? cache->stop.message : NULL};
    description.settings.max_bytes = limit_of(cache, &cache->settings);
    describe(state, &description);
    pthread_rwlock_unlock(&cache->state);
}

/* Returns the status of `cause`. A shortage that passes by itself does not stop the cache. */
static enum status stop(struct cache *cache, const struct error *cause)
{
    pthread_rwlock_wrlock(&cache->state);
    if (!cache->stop.status && cause->status != STATUS_BUSY && cause->status != STATUS_NO_MEMORY)
        cache->stop = *cause;
    pthread_rwlock_unlock(&cache->state);
    return error_status(cause);
}

static const struct waiting_sample *waiting_samples(const struct cache *cache, size_t *count)
{
    *count = cache->waiting.size / sizeof(struct waiting_sample);
    return (const struct waiting_sample *)cache->waiting.data;
}

static struct view value_of(const struct cache *cache, const struct waiting_sample *sample)
{
    return (struct view){cache->waiting_values.data + sample->at, sample->size};
}

/* Makes memory agree with a file that holds `counts`. The caller has `state` to itself. */
static void adopt_saved(struct cache *cache, struct cache_counts counts)
{
    cache->counts = cache->saved = counts;
    bytes_close(&cache->waiting);
    bytes_close(&cache->waiting_values);
}

static enum status put_waiting(const struct cache *cache, struct txn *txn, struct error *err)
{
    size_t count;
    struct sample_key key;
    const struct waiting_sample *samples = waiting_samples(cache, &count);
    for (size_t i = 0; i < count; i++)
        TRY(table_put(txn, CACHE_TABLE_SAMPLES, sample_key_of(samples[i].key, &key),
                      value_of(cache, &samples[i]), err));
    return STATUS_OK;
}

/* Commits the samples that wait, then one more unless `value` is empty, which makes `counts`. After
 * a failure they still wait, and are still served. */
static enum status save_with(struct cache *cache, struct cache_counts counts, uint64_t key,
                             struct view value, struct error *err)
{
    struct sample_key buffer;
    struct txn txn;
    counts = with_reads(cache, counts);
    cache->sync_is_due = false;
    enum status status = txn_write(cache->db, &txn, err);
    if (status == STATUS_OK)
        status = put_waiting(cache, &txn, err);
    if (status == STATUS_OK && value.size)
        status = table_put(&txn, CACHE_TABLE_SAMPLES, sample_key_of(key, &buffer), value, err);
    if (status == STATUS_OK)
        status = cache_file_put_counts(&txn, &counts, err);
    if (txn_finish(&txn, status, err) != STATUS_OK)
        return stop(cache, err);
    pthread_rwlock_wrlock(&cache->state);
    adopt_saved(cache, counts);
    pthread_rwlock_unlock(&cache->state);
    return STATUS_OK;
}

static enum status save(struct cache *cache, struct error *err)
{
    return save_with(cache, cache->counts, 0, (struct view){0}, err);
}

static bool has_changed(const struct cache *cache)
{
    struct cache_counts counts = with_reads(cache, cache->counts);
    return memcmp(&counts, &cache->saved, sizeof counts) != 0;
}

enum status cache_flush(struct cache *cache, struct error *err)
{
    pthread_mutex_lock(&cache->writing);
    enum status status = cache->waiting.size ? save(cache, err) : STATUS_OK;
    if (status == STATUS_OK && cache->lost_samples)
        status = error_set(err, STATUS_IO, "the latest samples were lost: %s", cache->stop.message);
    pthread_mutex_unlock(&cache->writing);
    return status;
}

void cache_sync(struct cache *cache)
{
    struct error ignored; /* the cache keeps it */
    if (pthread_mutex_trylock(&cache->writing)) {
        cache->sync_is_due = true;
        return;
    }
    if (cache->waiting.size && !cache->stop.status)
        save(cache, &ignored);
    pthread_mutex_unlock(&cache->writing);
}

enum status cache_attach(struct cache *cache, struct error *err)
{
    assert(!cache->db);
    char file[CACHE_FILE_NAME_SIZE];
    cache_file_name(cache->name, file);
    if (cache_file_open(cache->shared->store, file, &cache->db, err) == STATUS_OK)
        return STATUS_OK;
    if (err->status == STATUS_NOT_FOUND)
        err->status = STATUS_DAMAGED;
    return error_context(err, "delete the cache and make it again");
}

void cache_detach(struct cache *cache)
{
    assert(cache->db);
    struct error err;
    if (has_changed(cache) && save(cache, &err) != STATUS_OK && cache->waiting.size) {
        pthread_rwlock_wrlock(&cache->state);
        cache->stop = cache->stop.status ? cache->stop : err;
        cache->lost_samples = true;
        adopt_saved(cache, cache->saved);
        pthread_rwlock_unlock(&cache->state);
    }
    db_close(cache->db);
    cache->db = NULL;
}

/* Moves to a new file, so that the disk gets the space back, and a crash leaves one or the other.
 */
static enum status rebuild(struct cache *cache, const struct cache_settings *settings, bool keep,
                           struct error *err)
{
    struct db *db, *old = cache->db;
    struct cache_counts counts = keep ? with_reads(cache, cache->counts) : (struct cache_counts){0};
    if (keep && cache->waiting.size)
        TRY(save(cache, err));
    const char *config = strdup(settings->config);
    if (!config)
        return error_no_memory(err);
    enum status status = cache_file_replace(cache->shared->store, settings, keep ? old : NULL,
                                            limit_of(cache, settings), &counts, &db, err);
    if (!db) {
        free((char *)config);
        return status;
    }
    pthread_rwlock_wrlock(&cache->state);
    struct cache_settings next = {cache->name, config, settings->max_bytes,
                                  settings->expected_samples};
    free((char *)cache->settings.config);
    cache->settings = next;
    cache->db = db;
    cache->stop.status = STATUS_OK;
    cache->lost_samples = false;
    if (!keep)
        cache->hits = cache->misses = 0;
    adopt_saved(cache, counts);
    pthread_rwlock_unlock(&cache->state);
    db_close(old);
    return status;
}

static bool is_over(const struct cache *cache, const struct cache_settings *settings,
                    uint64_t bytes)
{
    uint64_t limit = limit_of(cache, settings);
    return limit && bytes > limit;
}

static enum status configure(struct cache *cache, const struct cache_settings *settings,
                             struct error *err)
{
    struct txn txn;
    bool keep = !strcmp(settings->config, cache->settings.config);
    if (!keep || is_over(cache, settings, cache->counts.bytes))
        return rebuild(cache, settings, keep, err);
    if (settings->max_bytes == cache->settings.max_bytes &&
        settings->expected_samples == cache->settings.expected_samples)
        return STATUS_OK;
    /* What waits may be what brings the file under the new limit. */
    if (cache->waiting.size)
        TRY(save(cache, err));
    TRY(txn_write(cache->db, &txn, err));
    TRY(txn_finish(&txn, cache_file_put_settings(&txn, settings, err), err));
    pthread_rwlock_wrlock(&cache->state);
    cache->settings.max_bytes = settings->max_bytes;
    cache->settings.expected_samples = settings->expected_samples;
    pthread_rwlock_unlock(&cache->state);
    return STATUS_OK;
}

enum status cache_configure(struct cache *cache, const struct cache_settings *settings,
                            struct error *err)
{
    pthread_mutex_lock(&cache->writing);
    enum status status = configure(cache, settings, err);
    pthread_mutex_unlock(&cache->writing);
    return status;
}

void cache_trim(struct cache *cache)
{
    struct error err;
    if (!is_over(cache, &cache->settings, cache->counts.bytes))
        return;
    if (cache_attach(cache, &err) != STATUS_OK ||
        rebuild(cache, &cache->settings, true, &err) != STATUS_OK)
        stop(cache, &err);
    db_close(cache->db);
    cache->db = NULL;
}

static enum status check_config(const struct cache *cache, const char *config, struct error *err)
{
    if (!config || !strcmp(config, cache->settings.config))
        return STATUS_OK;
    return error_set(
        err, STATUS_CONFLICT,
        "the cache's config is \"%.200s\", not \"%.200s\"; PUT the cache with yours to "
        "empty it, or use another name",
        cache->settings.config, config);
}

/* The caller holds a lock, and closes `txn`, which starts zeroed, when it is done with `packed`. */
static enum status look_up(const struct cache *cache, uint64_t key, bool checked, struct txn *txn,
                           struct view *packed, struct error *err)
{
    size_t count;
    struct sample_key buffer;
    const struct waiting_sample *samples = waiting_samples(cache, &count);
    while (count--)
        if (samples[count].key == key) {
            *packed = value_of(cache, &samples[count]);
            return STATUS_OK;
        }
    TRY(txn_read(cache->db, txn, err));
    struct view record_key = sample_key_of(key, &buffer);
    return checked ? table_get(txn, CACHE_TABLE_SAMPLES, record_key, packed, err)
                   : table_get_unchecked(txn, CACHE_TABLE_SAMPLES, record_key, packed, err);
}

static enum status get(struct cache *cache, uint64_t key, struct bytes *out, struct error *err)
{
    struct txn txn = {0};
    struct view packed;
    enum status status = look_up(cache, key, true, &txn, &packed, err);
    if (status == STATUS_OK)
        status = sample_codec_decompress(&cache->shared->codec, packed, out, err);
    txn_close(&txn);
    cache->hits += status == STATUS_OK;
    cache->misses += status == STATUS_NOT_FOUND;
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "the cache has no sample %" PRIu64, key);
    if (status == STATUS_DAMAGED)
        return error_context(err, "sample %" PRIu64 " is damaged, so store it again", key);
    return status;
}

enum status cache_get(struct cache *cache, const char *config, uint64_t key, struct bytes *out,
                      struct error *err)
{
    pthread_rwlock_rdlock(&cache->state);
    enum status status = check_config(cache, config, err);
    if (status == STATUS_OK)
        status = get(cache, key, out, err);
    pthread_rwlock_unlock(&cache->state);
    return status;
}

/* Going by the key's rank, and not by chance, the same keys are chosen in every epoch. */
static bool admits(const struct cache *cache, uint64_t key)
{
    double limit = (double)limit_of(cache, &cache->settings);
    double mean = (double)cache->counts.offered_bytes / (double)cache->counts.offers;
    double needed = mean * (double)cache->settings.expected_samples;
    return limit == 0 || needed <= limit || (double)sample_rank(key) * 0x1p-64 < limit / needed;
}

/* The cost of what the key holds, damaged or not; 0 if nothing. */
static enum status held_cost(struct cache *cache, uint64_t key, uint64_t *cost, struct error *err)
{
    struct txn txn = {0};
    struct view packed;
    enum status status = look_up(cache, key, false, &txn, &packed, err);
    txn_close(&txn);
    *cost = status == STATUS_OK ? sample_cost(packed.size) : 0;
    return status == STATUS_OK || status == STATUS_NOT_FOUND ? STATUS_OK : stop(cache, err);
}

/* False if the sample must go to the file now. */
static bool let_wait(struct cache *cache, struct cache_counts counts, uint64_t key,
                     struct view packed)
{
    struct waiting_sample sample = {key, cache->waiting_values.size, packed.size};
    if (cache->sync_is_due || cache->waiting.size == MAX_WAITING * sizeof sample ||
        sample.at + sample.size > MAX_WAITING_BYTES)
        return false;
    pthread_rwlock_wrlock(&cache->state);
    bool has_room = bytes_reserve(&cache->waiting, sizeof sample) &&
                    bytes_reserve(&cache->waiting_values, packed.size);
    if (has_room) {
        bytes_put(&cache->waiting, &sample, sizeof sample);
        bytes_put_view(&cache->waiting_values, packed);
        cache->counts = counts;
    }
    pthread_rwlock_unlock(&cache->state);
    return has_room;
}

static enum status offer(struct cache *cache, uint64_t key, struct view packed,
                         enum cache_outcome *outcome, struct error *err)
{
    uint64_t held, cost = sample_cost(packed.size);
    TRY(held_cost(cache, key, &held, err));
    pthread_rwlock_wrlock(&cache->state);
    cache->counts.offers++;
    cache->counts.offered_bytes += cost;
    pthread_rwlock_unlock(&cache->state);
    struct cache_counts counts = cache->counts;
    counts.samples += !held;
    counts.bytes += cost - held;
    if (!held && !admits(cache, key))
        *outcome = CACHE_NOT_ADMITTED;
    else if (is_over(cache, &cache->settings, counts.bytes))
        *outcome = CACHE_FULL;
    else
        *outcome = CACHE_STORED;
    if (*outcome == CACHE_STORED && !let_wait(cache, counts, key, packed))
        return save_with(cache, counts, key, packed, err);
    bool saves_others = *outcome != CACHE_STORED && cache->sync_is_due && cache->waiting.size;
    return saves_others ? save(cache, err) : STATUS_OK;
}

enum status cache_put(struct cache *cache, const char *config, uint64_t key, struct view sample,
                      enum cache_outcome *outcome, struct error *err)
{
    struct bytes packed = {0};
    enum status status = sample_codec_compress(&cache->shared->codec, sample, &packed, err);
    pthread_mutex_lock(&cache->writing);
    if (status == STATUS_OK)
        status = check_config(cache, config, err);
    if (status == STATUS_OK) {
        if (!cache->stop.status)
            status = offer(cache, key, bytes_view(&packed), outcome, err);
        if (cache->stop.status) {
            *outcome = CACHE_IO_ERROR;
            status = STATUS_OK;
        }
    }
    pthread_mutex_unlock(&cache->writing);
    bytes_close(&packed);
    return status;
}
