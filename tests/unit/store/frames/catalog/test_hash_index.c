/* The index of hashes, through enough writes that merges of several tiers are under way. */
#include "store/frames/catalog/hash_index.h"
#include "tests/support/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGE_IDS = 20, LARGE_FRAMES = 9000, IDS = 3000, FAR_FRAME = 2000000000 };

static uint64_t frames_of(uint32_t id)
{
    return id <= LARGE_IDS ? LARGE_FRAMES : 1 + id % 3;
}

/* Frame 0 is the same in all. Of the others, some lie where they need the widest entries. */
static uint64_t frame_of(uint32_t id, uint64_t i)
{
    return i && id % 7 == 0 ? FAR_FRAME + i : i;
}

static struct hash hash_at(uint32_t id, uint64_t frame)
{
    const uint64_t seed[] = {frame ? id : 0, frame};
    return hash_of((struct view){(const char *)seed, sizeof seed});
}

struct wanted {
    struct hash hash;
    uint32_t lowest_id;
    struct frame_place found;
};

static enum status confirm(void *context, struct frame_place *place, uint32_t *highest_id,
                           struct error *err)
{
    struct wanted *wanted = context;
    (void)err;
    if (place->id < wanted->lowest_id ||
        !hash_equals(hash_at(place->id, place->frame), wanted->hash))
        return STATUS_NOT_FOUND;
    wanted->found = *place;
    *highest_id = place->id - 1;
    return STATUS_OK;
}

static void assert_finds(struct txn *txn, uint32_t id, uint64_t frame)
{
    struct error err;
    struct wanted wanted = {hash_at(id, frame), frame ? 0 : id};
    size_t hint = 0;
    OK(hash_index_find(txn, wanted.hash, confirm, &wanted, &err));
    assert_int_equal(wanted.found.id, id);
    assert_int_equal(wanted.found.frame, frame);
    OK(hash_index_check(txn, wanted.hash, id, frame, &hint, &err));
    assert_int_equal(hash_index_check(txn, wanted.hash, id, frame + 1, &hint, &err),
                     STATUS_NOT_FOUND);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void every_entry_is_found_at_any_stage_of_merging(void **state)
{
    (void)state;
    char folder[] = "/tmp/slabd-test-XXXXXX";
    struct hash_index_writer writer = {0};
    struct store store;
    struct error err;
    struct txn txn;
    uint64_t entries = 0, pages;
    OK(store_open(mkdtemp(folder), 1, &store, &err));
    OK(txn_write(store.catalog, &txn, &err));
    for (uint32_t id = 1; id <= IDS; entries += frames_of(id++)) {
        for (uint64_t i = frames_of(id); i--;)
            hash_index_add(&writer, hash_at(id, frame_of(id, i)), id, frame_of(id, i));
        OK(hash_index_put_all(&writer, &txn, &err));
        for (uint32_t old = 1; id <= LARGE_IDS && old <= id; old++)
            for (uint64_t i = id; i < LARGE_FRAMES; i += 101)
                assert_finds(&txn, old, frame_of(old, i));
    }
    for (uint32_t id = 1; id <= IDS; id++)
        for (uint64_t i = id % 200 != 1; i < frames_of(id); i++)
            assert_finds(&txn, id, frame_of(id, i));
    struct wanted absent = {hash_at(IDS + 1, 1)};
    assert_int_equal(hash_index_find(&txn, absent.hash, confirm, &absent, &err), STATUS_NOT_FOUND);
    OK(table_count(&txn, TABLE_HASH_RUNS, &pages, &err));
    assert_true(pages < entries / 350);
    txn_close(&txn);
    hash_index_writer_close(&writer);
    store_close(&store);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_is_found_at_any_stage_of_merging),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
