#include "store/core/db.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const TABLES[] = {"first", "second"};

static void put(struct db *db, unsigned table, const char *value)
{
    struct error err;
    struct txn txn;
    OK(txn_write(db, &txn, &err));
    OK(value ? table_put(&txn, table, view_of("key"), view_of(value), &err)
             : table_delete(&txn, table, view_of("key"), &err));
    OK(txn_commit(&txn, &err));
}

static void assert_holds(struct txn *txn, unsigned table, const char *expected)
{
    struct error err;
    struct view value;
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_int_equal(table_get(txn, table, view_of("key"), &value, &err),
                         expected ? STATUS_OK : STATUS_NOT_FOUND);
        if (expected)
            assert_view_is(value, expected);
    }
}

/* The second round has the same path and the same snapshot numbers, but other values. */
static void a_repeated_lookup_keeps_to_its_snapshot_table_and_file(void **state)
{
    char folder[] = "/tmp/slabd-test-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/db", folder);
    for (int round = 0; round < 2; round++) {
        const char *before = round ? "a longer one" : "old";
        struct error err;
        struct db *db;
        struct txn old, new;
        OK(db_open(path, TABLES, COUNT_OF(TABLES), &db, &err));
        put(db, 0, before);
        put(db, 1, "other");
        OK(txn_read(db, &old, &err));
        assert_holds(&old, 0, before);
        put(db, 0, "new");
        put(db, 1, NULL);
        assert_holds(&old, 1, "other");
        OK(txn_read(db, &new, &err));
        assert_holds(&new, 1, NULL);
        assert_holds(&new, 0, "new");
        assert_holds(&old, 0, before);
        assert_true(db_has_reader_before(db, txn_number(&new)));
        txn_close(&old);
        assert_false(db_has_reader_before(db, txn_number(&new)));
        OK(txn_read(db, &old, &err));
        assert_int_equal(txn_number(&old), txn_number(&new));
        txn_close(&old);
        txn_close(&new);
        db_close(db);
        OK(db_remove(path, &err));
    }
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_lookup_keeps_to_its_snapshot_table_and_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
