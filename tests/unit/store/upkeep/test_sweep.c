/* A sweep that races with the making of a dataset. */
#include "store/core/id_key.h"
#include "store/frames/catalog/dataset.h"
#include "store/frames/catalog/trajectory.h"
#include "store/upkeep/sweep.h"
#include "tests/support/unit.h"

#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static void *sweep(void *store)
{
    struct error err;
    return sweep_store(store, &err) == STATUS_OK ? store : NULL;
}

static uint64_t count_rows(const struct store *store, unsigned table)
{
    struct error err;
    struct txn txn;
    uint64_t count;
    OK(txn_read(store->catalog, &txn, &err));
    OK(table_count(&txn, table, &count, &err));
    txn_close(&txn);
    return count;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void a_trajectory_that_is_frozen_after_the_mark_stays(void **state)
{
    (void)state;
    char folder[] = "/tmp/slabd-test-XXXXXX";
    struct store store;
    struct error err;
    struct txn txn, snapshot;
    struct id_key key;
    pthread_t sweeper;
    void *swept;
    const struct trajectory trajectory = {view_of("t"), 1, .frames = 1, .path = "", .source = ""};
    OK(store_open(mkdtemp(folder), 1, &store, &err));
    OK(txn_write(store.catalog, &txn, &err));
    OK(txn_finish(&txn, trajectory_publish(&txn, &trajectory, &err), &err));
    OK(txn_read(store.catalog, &snapshot, &err));

    /* The sweep deletes this model's row between its mark and its wait for `snapshot`. */
    OK(txn_write(store.catalog, &txn, &err));
    OK(table_put(&txn, TABLE_MODEL_DETAILS, key_of_part(&key, 1, 0), view_of(""), &err));
    OK(txn_finish(&txn, trajectory_remove(&txn, trajectory.name, &err), &err));
    assert_int_equal(pthread_create(&sweeper, NULL, sweep, &store), 0);
    while (count_rows(&store, TABLE_MODEL_DETAILS))
        sched_yield();

    struct dataset dataset = {view_of("d"), .frames = 1};
    struct dataset_draft draft = {0};
    dataset_draft_add(&draft, &(struct frame_place){trajectory.id});
    dataset_draft_hold(&draft, trajectory.id);
    OK(txn_write(store.catalog, &txn, &err));
    OK(txn_finish(&txn, dataset_publish(&txn, &dataset, &draft, &err), &err));
    txn_close(&snapshot);
    pthread_join(sweeper, &swept);
    assert_non_null(swept);
    assert_int_equal(count_rows(&store, TABLE_RETIRED), 1);

    OK(sweep_store(&store, &err));
    assert_int_equal(count_rows(&store, TABLE_RETIRED), 1);
    assert_false(sweep_is_due(&store));
    dataset_draft_close(&draft);
    store_close(&store);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trajectory_that_is_frozen_after_the_mark_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
