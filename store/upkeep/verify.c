/* Runs each check in a child process, and goes on with the next name if one crashes. */
#include "store/upkeep/verify.h"

#include "store/cache/cache_file.h"
#include "store/records/entry_check.h"
#include "store/records/uploaded_model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS_SHOWN = 10, KEY_BYTES_SHOWN = 24 };

/* Shared with the children, so that what one found outlives its crash. */
struct verify_results {
    uint64_t faults;
    uint64_t records;
    uint64_t groups;
    uint64_t trajectories;
    uint64_t datasets;
    uint64_t models;
    uint64_t caches;
    uint64_t names_begun; /* of the list being checked */
    bool can_open;
    unsigned shard_count;
    char reading[DB_MAX_KEY + 64];
};

struct verifier {
    const char *path;
    FILE *out;
    struct verify_results *results;
    struct store store; /* open only in a child */
};

typedef enum status check_fn(struct verifier *verifier, unsigned index, struct error *err);

static void report(struct verifier *verifier, const char *problem)
{
    fprintf(verifier->out, "damaged: %s: %s\n", verifier->results->reading, problem);
    fflush(verifier->out);
    verifier->results->faults++;
}

#define NOW_READING(verifier, ...)                                                                 \
    snprintf((verifier)->results->reading, sizeof(verifier)->results->reading, __VA_ARGS__)

static void report_key(struct verifier *verifier, const struct db_cursor *cursor)
{
    struct view key = cursor->key;
    char problem[128] = "a record fails its checksum; its key starts ";
    if (cursor->txn->db == verifier->store.catalog && key.size >= sizeof(uint32_t) &&
        (cursor->table == TABLE_JOBS || cursor->table == TABLE_JOB_FILES))
        snprintf(problem, sizeof problem,
                 "a record of job %" PRIu64 " fails its checksum; its key starts ",
                 big_endian_load(key.data, sizeof(uint32_t)));
    for (size_t i = 0, used = strlen(problem); i < key.size && i < KEY_BYTES_SHOWN; i++, used += 2)
        snprintf(problem + used, sizeof problem - used, "%02x", (unsigned char)key.data[i]);
    report(verifier, problem);
}

/* Each key is also looked up, which checks the pages that a walk along the leaves passes by. */
static enum status check_entries(struct verifier *verifier, struct txn *txn, unsigned table,
                                 uint64_t *checked, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = table, .unchecked = true};
    uint64_t seen = 0, bad = 0, lost = 0, stated;
    struct view found;
    TRY(table_count(txn, table, &stated, err));
    for (; seen <= stated && db_cursor_next(&cursor); seen++) {
        if (!db_cursor_check(&cursor) && bad++ < KEYS_SHOWN)
            report_key(verifier, &cursor);
        lost += table_get_unchecked(txn, table, cursor.key, &found, err) != STATUS_OK;
    }
    *checked += seen;
    TRY(db_cursor_finish(&cursor, STATUS_OK, err));
    if (lost || seen != stated || bad > KEYS_SHOWN)
        return error_set(err, STATUS_DAMAGED,
                         "of %" PRIu64 " records, %" PRIu64 " were found, %" PRIu64
                         " fail their checksums and %" PRIu64 " are out of place",
                         stated, seen, bad, lost);
    return STATUS_OK;
}

static enum status check_table_of(struct verifier *verifier, struct db *db, unsigned table,
                                  uint64_t *checked, struct error *err)
{
    struct txn txn;
    TRY(txn_read(db, &txn, err));
    enum status status = check_entries(verifier, &txn, table, checked, err);
    txn_close(&txn);
    return status;
}

static enum status check_opening(struct verifier *verifier, unsigned unused, struct error *err)
{
    (void)unused, (void)err;
    verifier->results->can_open = true;
    verifier->results->shard_count = verifier->store.shard_count;
    return STATUS_OK;
}

static enum status check_table(struct verifier *verifier, unsigned table, struct error *err)
{
    NOW_READING(verifier, "catalog.mdb, table %s", CATALOG_NAMES[table]);
    return check_table_of(verifier, verifier->store.catalog, table, &verifier->results->records,
                          err);
}

static enum status check_shard(struct verifier *verifier, unsigned shard, struct error *err)
{
    NOW_READING(verifier, "shard-%u.mdb", shard);
    return check_table_of(verifier, verifier->store.shards[shard], TABLE_GROUPS,
                          &verifier->results->groups, err);
}

static enum status check_trajectory(struct verifier *verifier, struct txn *txn, struct view name,
                                    struct error *err)
{
    struct trajectory trajectory;
    verifier->results->trajectories++;
    TRY(trajectory_find(txn, name, &trajectory, err));
    return entry_check_trajectory(&verifier->store, txn, &trajectory, CHECK_TEXT, err);
}

/* A file that has gone with its model since the snapshot was taken is no fault. */
static enum status check_upload(const struct store *store, struct view name,
                                const struct uploaded_model *uploaded, struct error *err)
{
    struct model current;
    struct error ignored;
    struct txn now;
    enum status status = uploaded_model_verify(uploaded, err);
    if (status == STATUS_OK)
        return status;
    TRY(txn_read(store->catalog, &now, err));
    bool is_needed = registry_find_model(&now, name, &current, &ignored) == STATUS_OK &&
                     current.id == uploaded->model.id;
    txn_close(&now);
    return is_needed ? status : STATUS_OK;
}

static enum status check_model(struct verifier *verifier, struct txn *txn, struct view name,
                               struct error *err)
{
    struct arena arena = {0};
    struct uploaded_model uploaded;
    verifier->results->models++;
    TRY(entry_check_model(txn, name, err));
    enum status status = uploaded_model_find(txn, name, &arena, &uploaded, err);
    if (status == STATUS_OK)
        status = check_upload(&verifier->store, name, &uploaded, err);
    arena_close(&arena);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static enum status check_dataset(struct verifier *verifier, struct txn *txn, struct view name,
                                 struct error *err)
{
    verifier->results->datasets++;
    return entry_check_dataset(&verifier->store, txn, name, err);
}

/* The tables whose keys are names. */
static const struct {
    const char *kind;
    enum status (*check)(struct verifier *, struct txn *, struct view name, struct error *);
} NAMED[] = {
    [TABLE_MODELS] = {"model", check_model},
    [TABLE_TRAJECTORIES] = {"trajectory", check_trajectory},
    [TABLE_DATASETS] = {"dataset", check_dataset},
};

/* Passes over the names that an earlier child began. */
static enum status check_names(struct verifier *verifier, unsigned table, struct error *err)
{
    struct verify_results *results = verifier->results;
    struct txn txn;
    TRY(txn_read(verifier->store.catalog, &txn, err));
    struct db_cursor cursor = {.txn = &txn, .table = table, .unchecked = true};
    for (uint64_t index = 0; db_cursor_next(&cursor); index++) {
        if (index < results->names_begun)
            continue;
        results->names_begun++;
        NOW_READING(verifier, "%s \"%.*s\"", NAMED[table].kind, (int)cursor.key.size,
                    cursor.key.data);
        if (NAMED[table].check(verifier, &txn, cursor.key, err) != STATUS_OK)
            report(verifier, err->message);
    }
    NOW_READING(verifier, "catalog.mdb, table %s", CATALOG_NAMES[table]);
    enum status status = db_cursor_finish(&cursor, STATUS_OK, err);
    txn_close(&txn);
    return status;
}

/* Its name, which is what a user needs to delete it, is shown if that can be read. */
static enum status check_cache_tables(struct verifier *verifier, struct txn *txn, const char *file,
                                      struct error *err)
{
    struct cache_settings settings = {0};
    struct cache_counts counts;
    TRY(cache_file_read(txn, &settings, &counts, err));
    NOW_READING(verifier, "cache \"%s\" in %s", settings.name, file);
    return check_entries(verifier, txn, CACHE_TABLE_SAMPLES, &verifier->results->records, err);
}

static enum status check_cache(struct verifier *verifier, const char *file, struct error *err)
{
    struct db *db;
    struct txn txn = {0};
    NOW_READING(verifier, "%s", file);
    enum status status = cache_file_open(&verifier->store, file, &db, err);
    if (status == STATUS_NOT_FOUND)
        return STATUS_OK;
    verifier->results->caches++;
    if (status == STATUS_OK && (status = txn_read(db, &txn, err)) == STATUS_OK)
        status = check_cache_tables(verifier, &txn, file, err);
    txn_close(&txn);
    db_close(db);
    return status;
}

/* Passes over the files that an earlier child began. */
static enum status check_caches(struct verifier *verifier, unsigned unused, struct error *err)
{
    (void)unused;
    struct arena arena = {0};
    const char **files;
    size_t count;
    enum status status = cache_file_list(&verifier->store, &arena, &files, &count, err);
    while (status == STATUS_OK && verifier->results->names_begun < count)
        if (check_cache(verifier, files[verifier->results->names_begun++], err) != STATUS_OK)
            report(verifier, err->message);
    arena_close(&arena);
    return status;
}

static _Noreturn void run_child(struct verifier *verifier, check_fn *check, unsigned index)
{
    struct error err;
    NOW_READING(verifier, "the store");
    if (store_open_as_is(verifier->path, &verifier->store, &err) != STATUS_OK ||
        check(verifier, index, &err) != STATUS_OK)
        report(verifier, err.message);
    store_close(&verifier->store);
    _exit(EXIT_SUCCESS);
}

static enum status run_apart(struct verifier *verifier, check_fn *check, unsigned index,
                             bool *crashed, struct error *err)
{
    int result;
    fflush(verifier->out);
    pid_t child = fork();
    if (child == 0)
        run_child(verifier, check, index);
    if (child < 0 || waitpid(child, &result, 0) < 0)
        return error_errno(err, errno, "cannot run a reader");
    *crashed = result != 0;
    if (*crashed)
        report(verifier, "its pages cannot be read");
    return STATUS_OK;
}

static enum status run_list(struct verifier *verifier, check_fn *check, unsigned table,
                            struct error *err)
{
    bool crashed;
    uint64_t before;
    verifier->results->names_begun = 0;
    do {
        before = verifier->results->names_begun;
        TRY(run_apart(verifier, check, table, &crashed, err));
    } while (crashed && verifier->results->names_begun > before);
    return STATUS_OK;
}

static enum status run_all(struct verifier *verifier, struct error *err)
{
    const struct verify_results *results = verifier->results;
    bool crashed;
    TRY(run_apart(verifier, check_opening, 0, &crashed, err));
    if (!results->can_open)
        return error_set(err, STATUS_DAMAGED, "the store cannot be opened");
    for (unsigned table = 0; table < CATALOG_TABLES; table++)
        TRY(run_apart(verifier, check_table, table, &crashed, err));
    for (unsigned shard = 0; shard < results->shard_count; shard++)
        TRY(run_apart(verifier, check_shard, shard, &crashed, err));
    TRY(run_list(verifier, check_names, TABLE_MODELS, err));
    TRY(run_list(verifier, check_names, TABLE_TRAJECTORIES, err));
    TRY(run_list(verifier, check_names, TABLE_DATASETS, err));
    TRY(run_list(verifier, check_caches, 0, err));
    fprintf(verifier->out,
            "checked %" PRIu64 " models, %" PRIu64 " trajectories, %" PRIu64 " datasets, %" PRIu64
            " caches, %" PRIu64 " groups and %" PRIu64 " records: %" PRIu64 " faults\n",
            results->models, results->trajectories, results->datasets, results->caches,
            results->groups, results->records, results->faults);
    if (results->faults)
        return error_set(err, STATUS_DAMAGED,
                         "the store is damaged; ingest the files named above again and delete "
                         "any such dataset, cache or job, or restore a backup");
    return STATUS_OK;
}

enum status verify_store(const char *path, FILE *out, struct error *err)
{
    struct verifier verifier = {path, out};
    TRY(store_check_exists(path, err));
    verifier.results = mmap(NULL, sizeof *verifier.results, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (verifier.results == MAP_FAILED)
        return error_no_memory(err);
    enum status status = run_all(&verifier, err);
    munmap(verifier.results, sizeof *verifier.results);
    return status;
}
