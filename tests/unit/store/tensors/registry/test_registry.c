#include "store/tensors/registry/registry.h"
#include "tests/support/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

struct fixture {
    char folder[32];
    struct store store;
    struct arena arena;
    struct txn txn;
    struct error err;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = malloc(sizeof *fixture);
    *fixture = (struct fixture){"/tmp/slabd-registry-XXXXXX"};
    return !mkdtemp(fixture->folder) ||
           store_open(fixture->folder, 1, &fixture->store, &fixture->err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where)
{
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    txn_close(&fixture->txn);
    store_close(&fixture->store);
    arena_close(&fixture->arena);
    int result = nftw(fixture->folder, remove_entry, 4, FTW_DEPTH);
    free(fixture);
    return result;
}

static int by_name(const void *a, const void *b)
{
    return view_compare(((const struct tensor *)a)->name, ((const struct tensor *)b)->name);
}

/* Names of 0 to 520 x's, and each of those with some endings: many agree on all of a key. */
static struct model_draft draft_of_long_names(struct arena *arena)
{
    static const char *const ENDINGS[] = {"", "\1", "a", "ab", "\xff\xff\xff\xff\xff", "y.weight"};
    static struct model_file file = {"/data/m.safetensors", "m.safetensors"};
    enum { LENGTHS = 521, COUNT = LENGTHS * COUNT_OF(ENDINGS) };
    struct tensor *tensors = arena_array(arena, COUNT, sizeof *tensors);
    for (size_t i = 0; i < COUNT; i++) {
        char *name = arena_printf(arena, "%*s%s", (int)(i % LENGTHS), "", ENDINGS[i / LENGTHS]);
        memset(name, 'x', i % LENGTHS);
        tensors[i] = (struct tensor){view_of(name), dtype_named(view_of("U8")), .start = i, 1};
    }
    qsort(tensors, COUNT, sizeof *tensors, by_name);
    return (struct model_draft){{file.path}, .metadata = view_of("{}"), &file, 1, tensors, COUNT};
}

/* Leaves a write transaction open. */
static struct staged_model stage(struct fixture *fixture, const struct model_draft *draft)
{
    struct staged_model staged;
    if (fixture->txn.handle)
        OK(txn_commit(&fixture->txn, &fixture->err));
    OK(registry_stage(&fixture->store, draft, &fixture->arena, &staged, &fixture->err));
    OK(txn_write(fixture->store.catalog, &fixture->txn, &fixture->err));
    return staged;
}

static void names_of_any_length_are_found_and_walked_in_order(void **state)
{
    struct fixture *fixture = *state;
    struct txn *txn = &fixture->txn;
    struct error *err = &fixture->err;
    struct model_draft draft = draft_of_long_names(&fixture->arena);
    struct staged_model staged = stage(fixture, &draft);
    struct model model;
    struct view position = {0};
    OK(registry_publish(txn, "m", &staged, err));
    OK(registry_find_model(txn, view_of("m"), &model, err));
    for (size_t i = 0; i < draft.tensor_count; i++) {
        struct tensor found, *wanted = &draft.tensors[i];
        OK(registry_find_tensor(txn, &model, wanted->name, &fixture->arena, &found, err));
        assert_int_equal(found.start, wanted->start);
        struct view absent = view_of(arena_printf(&fixture->arena, "%s?", wanted->name.data));
        assert_int_equal(registry_find_tensor(txn, &model, absent, &fixture->arena, &found, err),
                         STATUS_NOT_FOUND);

        struct tensor_walk walk;
        tensor_walk_begin(&walk, txn, &model, position);
        assert_true(tensor_walk_next(&walk) && view_equals(walk.tensor.name, wanted->name));
        assert_int_equal(tensor_walk_next(&walk), i + 1 < draft.tensor_count);
        position = walk.position;
        OK(tensor_walk_finish(&walk, STATUS_OK, err));
    }
}

static uint64_t count_records(struct fixture *fixture, unsigned table)
{
    uint64_t count;
    OK(table_count(&fixture->txn, table, &count, &fixture->err));
    return count;
}

static void replacing_discarding_and_removing_leave_no_records(void **state)
{
    struct fixture *fixture = *state;
    struct txn *txn = &fixture->txn;
    struct error *err = &fixture->err;
    struct model_draft draft = draft_of_long_names(&fixture->arena);
    struct staged_model first = stage(fixture, &draft), second = stage(fixture, &draft);
    struct staged_model unused = stage(fixture, &draft);
    const char *path;
    assert_int_equal(registry_source_path(txn, "m", &path, err), STATUS_NOT_FOUND);

    OK(registry_publish(txn, "m", &first, err));
    OK(registry_publish(txn, "m", &second, err));
    OK(registry_discard(txn, &unused, err));
    OK(registry_source_path(txn, "m", &path, err));
    assert_string_equal(path, draft.source.path);
    assert_int_equal(count_records(fixture, TABLE_TENSORS), draft.tensor_count);

    OK(registry_remove(txn, "m", err));
    assert_int_equal(registry_remove(txn, "m", err), STATUS_NOT_FOUND);
    assert_int_equal(count_records(fixture, TABLE_MODELS), 0);
    assert_int_equal(count_records(fixture, TABLE_MODEL_DETAILS), 0);
    assert_int_equal(count_records(fixture, TABLE_TENSORS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(names_of_any_length_are_found_and_walked_in_order, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(replacing_discarding_and_removing_leave_no_records, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
