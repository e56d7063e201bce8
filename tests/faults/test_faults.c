/* Fails the Nth allocation or I/O call of an operation, for each N in turn. Run under mpirun. */
#include "store/core/disk_reserve.h"
#include "store/frames/catalog/trajectory.h"
#include "store/ingest/worker/ingest_run.h"
#include "store/records/upload.h"
#include "store/tensors/read/read_plan.h"
#include "store/tensors/registry/registry.h"
#include "store/upkeep/backup.h"
#include "store/upkeep/sweep.h"
#include "tests/faults/faults.h"
#include "tests/faults/scene.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHARDS = 2, GROUPS_KEPT = 2, GROUPS_OLD = 3, GROUPS_NEW = 2, GROUPS_PACKED = 1 };

#define assert_ok(call) assert_string_equal((call) == STATUS_OK ? "" : err.message, "")

struct trial {
    struct scene scene;
    int rank;
    int ranks;
    enum status status; /* of the operation */
    struct job job;
};

struct operation {
    enum status (*run)(struct trial *trial, struct error *err);
    void (*check)(const struct trial *trial, const struct store *store);
};

static enum status ingest(struct trial *trial, MPI_Comm comm, const char *upload, struct error *err)
{
    struct data_folder folder = {"", trial->scene.data};
    struct job_spec spec = {.store = trial->scene.store,
                            .folders = {&folder, 1},
                            .places = &(struct data_place){&folder, folder.path, ""},
                            .place_count = !*upload,
                            .upload = upload,
                            .upload_name = "up"};
    struct bytes report = {0};
    trial->job = (struct job){0};
    enum status status = ingest_run(
        comm, &(struct ingest_request){.spec = &spec, .shards = SHARDS, .jobs_url = "/v1/jobs"},
        &trial->job, &report, err);
    bytes_close(&report);
    return status;
}

static enum status run_ingest(struct trial *trial, struct error *err)
{
    enum status status = ingest(trial, MPI_COMM_WORLD, "", err);
    int outcome[] = {status, trial->job.state}, leaders[] = {status, trial->job.state};
    MPI_Bcast(leaders, 2, MPI_INT, 0, MPI_COMM_WORLD);
    assert_memory_equal(outcome, leaders, sizeof outcome);
    return status;
}

static bool has(const struct store *store, unsigned table, const char *name)
{
    struct error err;
    struct txn txn;
    struct view value;
    assert_ok(txn_read(store->catalog, &txn, &err));
    enum status status = table_get(&txn, table, view_of(name), &value, &err);
    txn_close(&txn);
    return status == STATUS_OK;
}

/* A file counts as ingested only if the stored job says so. */
static bool was_ingested(const struct store *store, const char *name)
{
    struct error err;
    struct txn txn;
    struct job job;
    struct job_file file;
    bool found = false;
    if (job_load(store, 3, &job, &err) == STATUS_NOT_FOUND)
        return false;
    assert_ok(txn_read(store->catalog, &txn, &err));
    for (uint64_t i = 0; i < job_file_count(&job); i++) {
        assert_ok(job_file_get(&txn, job.id, i, &file, &err));
        found |= file.status == FILE_INGESTED && !strcmp(file.name, name);
    }
    txn_close(&txn);
    return found;
}

static void assert_sweeps_down_to(const struct store *store, uint64_t groups)
{
    struct error err;
    assert_ok(sweep_store(store, &err));
    assert_int_equal(scene_count(store->shards[0], TABLE_GROUPS) +
                         scene_count(store->shards[1], TABLE_GROUPS),
                     groups);
    assert_int_equal(scene_count(store->catalog, TABLE_GROUP_REFS), groups);
    assert_int_equal(scene_count(store->catalog, TABLE_TENSORS),
                     scene_count(store->catalog, TABLE_MODELS));
}

static void check_ingest(const struct trial *trial, const struct store *store)
{
    struct error err;
    bool changed = was_ingested(store, "changed"), packed = was_ingested(store, "packed");
    if (trial->status == STATUS_OK && trial->job.state == JOB_DONE)
        assert_true(changed && packed && was_ingested(store, "m"));
    assert_int_equal(has(store, TABLE_MODELS, "m"), was_ingested(store, "m"));
    assert_int_equal(has(store, TABLE_TRAJECTORIES, "packed"), packed);
    assert_ok(scene_read(store, "changed", &trial->scene.changed[changed], &err));
    if (packed)
        assert_ok(scene_read(store, "packed", &trial->scene.packed, &err));
    assert_sweeps_down_to(store, GROUPS_KEPT + (changed ? GROUPS_NEW : GROUPS_OLD) +
                                     (packed ? GROUPS_PACKED : 0));
}

static enum status remove_two(struct txn *txn, void *unused, struct error *err)
{
    TRY(trajectory_remove(txn, view_of("changed"), err));
    return registry_remove(txn, "up", err);
}

static enum status run_delete_and_sweep(struct trial *trial, struct error *err)
{
    struct store store;
    int lock = -1;
    TRY(store_open_existing(trial->scene.store, &store, err));
    enum status status = disk_reserve_write(&store, store.catalog, remove_two, NULL, err);
    if (status == STATUS_OK && (status = store_lock(&store, &lock, err)) == STATUS_OK)
        status = sweep_store(&store, err);
    file_close(&lock);
    store_close(&store);
    return status;
}

static void check_delete(const struct trial *trial, const struct store *store)
{
    bool is_there = has(store, TABLE_TRAJECTORIES, "changed");
    assert_int_equal(has(store, TABLE_MODELS, "up"), is_there);
    assert_false(is_there && trial->status == STATUS_OK);
    assert_sweeps_down_to(store, GROUPS_KEPT + (is_there ? GROUPS_OLD : 0));
}

static enum status read_tensor(struct txn *txn, struct file_cache *files, struct arena *arena,
                               struct error *err)
{
    struct model model;
    struct tensor tensor;
    struct model_file file;
    struct read_plan plan;
    char values[2];
    TRY(registry_find_model(txn, view_of("up"), &model, err));
    TRY(registry_find_tensor(txn, &model, view_of("w"), arena, &tensor, err));
    TRY(registry_file(txn, &model, tensor.file, arena, &file, err));
    TRY(read_plan_build(&tensor, &file, &(struct tensor_selection){.slice = "::2"}, arena, &plan,
                        err));
    TRY(read_plan_read(&plan, files, NULL, 0, values, sizeof values, err));
    assert_memory_equal(values, "wy", sizeof values);
    return STATUS_OK;
}

static enum status run_reads(struct trial *trial, struct error *err)
{
    struct store store;
    struct txn txn = {0};
    struct arena arena = {0};
    struct file_cache *files = NULL;
    TRY(store_open_existing(trial->scene.store, &store, err));
    enum status status = scene_read(&store, "changed", &trial->scene.changed[OLD], err);
    if (status == STATUS_OK && (status = file_cache_open(&files, err)) == STATUS_OK &&
        (status = txn_read(store.catalog, &txn, err)) == STATUS_OK)
        status = read_tensor(&txn, files, &arena, err);
    txn_close(&txn);
    file_cache_close(files);
    arena_close(&arena);
    store_close(&store);
    return status;
}

static void check_unchanged(const struct trial *trial, const struct store *store)
{
    struct error err;
    assert_ok(scene_read(store, "changed", &trial->scene.changed[OLD], &err));
    assert_true(has(store, TABLE_MODELS, "up"));
}

static enum status run_backup(struct trial *trial, struct error *err)
{
    struct store store;
    TRY(store_open_existing(trial->scene.store, &store, err));
    enum status status = backup_store(&store, trial->scene.copy, err);
    store_close(&store);
    return status;
}

static void check_backup(const struct trial *trial, const struct store *store)
{
    struct error err;
    struct store copy;
    char uploads[PATH_MAX];
    check_unchanged(trial, store);
    if (trial->status != STATUS_OK) {
        rmdir(trial->scene.copy);
        assert_int_equal(access(trial->scene.copy, F_OK), -1);
        return;
    }
    assert_ok(store_open_existing(trial->scene.copy, &copy, &err));
    scene_assert_sound(&copy);
    check_unchanged(trial, &copy);
    assert_ok(store_path(&copy, UPLOADS, uploads, &err));
    assert_int_equal(rmdir(uploads), -1);
    store_close(&copy);
}

static void inspect(const struct trial *trial, const struct operation *operation)
{
    struct error err;
    struct store store;
    assert_ok(store_open_existing(trial->scene.store, &store, &err));
    operation->check(trial, &store);
    scene_assert_sound(&store);
    assert_ok(scene_read(&store, "kept", &trial->scene.kept, &err));
    store_close(&store);
}

/* False once the operation has ended before its Nth call. */
static bool try_once(struct trial *trial, const struct operation *operation, int victim, long nth,
                     bool lasting)
{
    struct error err = {0};
    if (trial->rank == 0)
        scene_restore(&trial->scene);
    long held = faults_held();
    faults_begin(trial->rank == victim ? nth : 0, lasting);
    trial->status = operation->run(trial, &err);
    const char *failed = faults_end();
    if (getenv("SLABD_TRACE_FAULTS"))
        print_message("call %ld, %s: %s\n", nth, failed ? failed : "none",
                      trial->status == STATUS_OK ? trial->job.error : err.message);
    assert_int_equal(faults_held(), held);
    assert_true(trial->status == STATUS_OK || (*err.message && trial->status != STATUS_DAMAGED));
    int has_failed = failed != NULL;
    MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (trial->rank == 0)
        inspect(trial, operation);
    return has_failed;
}

/* Once with that call alone failing, and on one rank also with all from there on. */
static void try_all(struct trial *trial, struct operation operation, int victim)
{
    long nth = 1;
    while (try_once(trial, &operation, victim, nth, false) &&
           (trial->ranks > 1 || try_once(trial, &operation, victim, nth, true)))
        nth++;
    assert_int_equal(trial->status, STATUS_OK);
    assert_true(nth > 20);
    if (trial->rank == 0)
        print_message("failed each of %ld calls of rank %d\n", nth - 1, victim);
}

static void a_fault_on_any_rank_fails_an_ingest_cleanly(void **state)
{
    struct trial *trial = *state;
    for (int victim = 0; victim < trial->ranks; victim++) {
        try_all(trial, (struct operation){run_ingest, check_ingest}, victim);
        assert_int_equal(trial->job.state, JOB_DONE);
    }
}

static void a_fault_in_a_deletion_or_sweep_leaves_the_rest_to_the_next(void **state)
{
    try_all(*state, (struct operation){run_delete_and_sweep, check_delete}, 0);
}

static void a_fault_in_a_read_gives_an_error_or_the_right_bytes(void **state)
{
    try_all(*state, (struct operation){run_reads, check_unchanged}, 0);
}

static void a_fault_in_a_backup_leaves_a_whole_copy_or_none(void **state)
{
    try_all(*state, (struct operation){run_backup, check_backup}, 0);
}

static void make_store(struct trial *trial)
{
    struct error err;
    struct store store;
    struct upload upload;
    scene_write_data(&trial->scene, OLD);
    assert_ok(ingest(trial, MPI_COMM_SELF, "", &err));
    assert_ok(store_open_existing(trial->scene.store, &store, &err));
    assert_ok(upload_open(&store, &upload, &err));
    assert_ok(upload_write(&upload, scene_model(), &err));
    file_close(&upload.fd);
    store_close(&store);
    assert_ok(ingest(trial, MPI_COMM_SELF, upload.path, &err));
    scene_write_data(&trial->scene, NEW);
    scene_save(&trial->scene);
}

/* In memory, where thousands of syncs cost nothing. */
static int set_up(void **state)
{
    char root[] = "/dev/shm/slabd-faults-XXXXXX";
    struct trial *trial = *state = calloc(1, sizeof *trial);
    MPI_Comm_rank(MPI_COMM_WORLD, &trial->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trial->ranks);
    assert_true(trial->rank > 0 || mkdtemp(root));
    MPI_Bcast(root, sizeof root, MPI_CHAR, 0, MPI_COMM_WORLD);
    scene_open(root, &trial->scene);
    if (trial->rank == 0)
        make_store(trial);
    return 0;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    if (trial->rank == 0)
        scene_remove(trial->scene.root);
    scene_close(&trial->scene);
    free(trial);
    return 0;
}

/* Open MPI leaks, and faults_held() is the stricter check. */
const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier)
const char *__asan_default_options(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "detect_leaks=0";
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_in_a_deletion_or_sweep_leaves_the_rest_to_the_next),
        cmocka_unit_test(a_fault_in_a_read_gives_an_error_or_the_right_bytes),
        cmocka_unit_test(a_fault_in_a_backup_leaves_a_whole_copy_or_none),
        cmocka_unit_test(a_fault_on_any_rank_fails_an_ingest_cleanly),
    };
    int ranks, provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1)
        cmocka_set_test_filter("*_rank_*");
    int failures = cmocka_run_group_tests(tests, set_up, tear_down);
    MPI_Finalize();
    return failures;
}
