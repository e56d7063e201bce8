#include "store/upkeep/verify.h"

#include "store/tensors/registry.h"
#include "store/upkeep/soundness.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS_SHOWN = 10, KEY_BYTES_SHOWN = 24 };

/* Shared with the children, so that what one found outlives its crash. */
struct findings {
    uint64_t faults;
    uint64_t records;
    uint64_t groups;
    uint64_t trajectories;
    uint64_t models;
    uint64_t names_begun; /* of the list being checked */
    bool can_open;
    unsigned shard_count;
    char reading[DB_MAX_KEY + 64];
};

struct verifier {
    const char *path;
    FILE *out;
    struct findings *findings;
    struct store store; /* open only in a child */
};

typedef enum status check_fn(struct verifier *verifier, unsigned index, struct error *err);

static void report(struct verifier *verifier, const char *problem)
{
    fprintf(verifier->out, "damaged: %s: %s\n", verifier->findings->reading, problem);
    fflush(verifier->out);
    verifier->findings->faults++;
}

#define NOW_READING(verifier, ...)                                                                 \
    snprintf((verifier)->findings->reading, sizeof(verifier)->findings->reading, __VA_ARGS__)

static void report_key(struct verifier *verifier, struct view key)
{
    char problem[128] = "a record fails its checksum; its key starts ";
    for (size_t i = 0, used = strlen(problem); i < key.size && i < KEY_BYTES_SHOWN; i++, used += 2)
        snprintf(problem + used, sizeof problem - used, "%02x", (unsigned char)key.data[i]);
    report(verifier, problem);
}

/* Each key is also looked up, which checks the pages that a walk along the leaves passes by. */
static enum status check_entries(struct verifier *verifier, struct txn *txn, unsigned table,
                                 uint64_t *checked, struct error *err)
{
    struct cursor cursor = {.txn = txn, .table = table, .unchecked = true};
    uint64_t seen = 0, bad = 0, lost = 0, stated;
    struct view found;
    TRY(table_count(txn, table, &stated, err));
    for (; seen <= stated && cursor_next(&cursor); seen++) {
        if (!cursor_check(&cursor) && bad++ < KEYS_SHOWN)
            report_key(verifier, cursor.key);
        lost += table_get_unchecked(txn, table, cursor.key, &found, err) != STATUS_OK;
    }
    *checked += seen;
    TRY(cursor_finish(&cursor, STATUS_OK, err));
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
    verifier->findings->can_open = true;
    verifier->findings->shard_count = verifier->store.shard_count;
    return STATUS_OK;
}

static enum status check_table(struct verifier *verifier, unsigned table, struct error *err)
{
    NOW_READING(verifier, "catalog.mdb, table %s", CATALOG_NAMES[table]);
    return check_table_of(verifier, verifier->store.catalog, table, &verifier->findings->records,
                          err);
}

static enum status check_shard(struct verifier *verifier, unsigned shard, struct error *err)
{
    NOW_READING(verifier, "shard-%u.mdb", shard);
    return check_table_of(verifier, verifier->store.shards[shard], TABLE_GROUPS,
                          &verifier->findings->groups, err);
}

static enum status check_trajectory(struct verifier *verifier, struct txn *txn, struct view name,
                                    struct error *err)
{
    struct trajectory trajectory;
    verifier->findings->trajectories++;
    TRY(trajectory_find(txn, name, &trajectory, err));
    return soundness_of_trajectory(&verifier->store, txn, &trajectory, CHECK_TEXT, err);
}

static enum status check_model(struct verifier *verifier, struct txn *txn, struct view name,
                               struct error *err)
{
    char copy[DB_MAX_KEY + 1];
    const char *source;
    verifier->findings->models++;
    snprintf(copy, sizeof copy, "%.*s", (int)name.size, name.data);
    TRY(soundness_of_model(txn, name, err));
    return model_source_path(txn, copy, &source, err);
}

/* Passes over the names that an earlier child began. */
static enum status check_names(struct verifier *verifier, unsigned table, struct error *err)
{
    struct findings *findings = verifier->findings;
    bool of_models = table == TABLE_MODELS;
    struct txn txn;
    TRY(txn_read(verifier->store.catalog, &txn, err));
    struct cursor cursor = {.txn = &txn, .table = table, .unchecked = true};
    for (uint64_t index = 0; cursor_next(&cursor); index++) {
        if (index < findings->names_begun)
            continue;
        findings->names_begun++;
        NOW_READING(verifier, "%s \"%.*s\"", of_models ? "model" : "trajectory",
                    (int)cursor.key.size, cursor.key.data);
        if ((of_models ? check_model : check_trajectory)(verifier, &txn, cursor.key, err) !=
            STATUS_OK)
            report(verifier, err->message);
    }
    NOW_READING(verifier, "catalog.mdb, table %s", CATALOG_NAMES[table]);
    enum status status = cursor_finish(&cursor, STATUS_OK, err);
    txn_close(&txn);
    return status;
}

static _Noreturn void run_child(struct verifier *verifier, check_fn *check, unsigned index)
{
    struct error err;
    NOW_READING(verifier, "the store");
    if (store_open_existing(verifier->path, &verifier->store, &err) != STATUS_OK ||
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

static enum status run_list(struct verifier *verifier, unsigned table, struct error *err)
{
    bool crashed;
    uint64_t before;
    verifier->findings->names_begun = 0;
    do {
        before = verifier->findings->names_begun;
        TRY(run_apart(verifier, check_names, table, &crashed, err));
    } while (crashed && verifier->findings->names_begun > before);
    return STATUS_OK;
}

static enum status run_all(struct verifier *verifier, struct error *err)
{
    const struct findings *findings = verifier->findings;
    bool crashed;
    TRY(run_apart(verifier, check_opening, 0, &crashed, err));
    if (!findings->can_open)
        return error_set(err, STATUS_DAMAGED, "the store cannot be opened");
    for (unsigned table = 0; table < CATALOG_TABLES; table++)
        TRY(run_apart(verifier, check_table, table, &crashed, err));
    for (unsigned shard = 0; shard < findings->shard_count; shard++)
        TRY(run_apart(verifier, check_shard, shard, &crashed, err));
    TRY(run_list(verifier, TABLE_MODELS, err));
    TRY(run_list(verifier, TABLE_TRAJECTORIES, err));
    fprintf(verifier->out,
            "checked %" PRIu64 " models, %" PRIu64 " trajectories, %" PRIu64 " groups and %" PRIu64
            " records: %" PRIu64 " faults\n",
            findings->models, findings->trajectories, findings->groups, findings->records,
            findings->faults);
    if (findings->faults)
        return error_set(err, STATUS_DAMAGED,
                         "the store is damaged; ingest the files named above again, or restore a "
                         "backup");
    return STATUS_OK;
}

enum status verify_store(const char *path, FILE *out, struct error *err)
{
    struct verifier verifier = {path, out};
    TRY(store_check_exists(path, err));
    verifier.findings = mmap(NULL, sizeof *verifier.findings, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (verifier.findings == MAP_FAILED)
        return error_no_memory(err);
    enum status status = run_all(&verifier, err);
    munmap(verifier.findings, sizeof *verifier.findings);
    return status;
}
