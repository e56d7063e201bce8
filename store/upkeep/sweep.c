/* Mark and sweep, under the store's lock, so that nothing comes into use meanwhile.
 *
 *   STARTED
 *      | in one catalog snapshot, S: mark the ids that names point to or datasets hold, and list
 *      | the other retired ones
 *   NAMES_MARKED
 *      | wait a moment for catalog readers older than S, which may yet read, pin or freeze an
 *      | unmarked id. If one stays, or a dataset has been made since S, stop here: the sweep is
 *      | still due
 *   READERS_GONE
 *      | mark the retired ids that are pinned, and then the groups of all marked ids
 *   GROUPS_MARKED
 *      | delete the catalog's rows of unmarked ids, and the unmarked groups from each shard
 *   SWEPT
 *      | delete the unmarked retired records, after their steps of growth; renew the index of
 *      | hashes if that is due; lower the garbage counter by what it was at S
 *
 * No later reader can find an id that was unmarked at S, so none can pin it or freeze it. Only the
 * last step records anything, so a sweep that is killed is simply done again. */
#include "store/upkeep/sweep.h"

#include "base/file.h"
#include "store/core/disk_reserve.h"
#include "store/core/id_key.h"
#include "store/core/pin.h"
#include "store/frames/catalog/dataset.h"
#include "store/frames/catalog/frame_end.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/catalog/hash_index.h"
#include "store/frames/catalog/trajectory.h"
#include "store/tensors/registry/registry.h"
#include "store/upkeep/key_set.h"
#include "store/upkeep/shard_sweep.h"

#include <assert.h>
#include <time.h>

enum {
    MARK_BYTES = 8, /* of a group's key. A clash only keeps a little garbage */
    READER_WAIT_MS = 200,
    DEAD_KEY_BYTES = 1 << 20, /* that are listed at a time */
};

enum sweep_phase { STARTED, NAMES_MARKED, READERS_GONE, GROUPS_MARKED, SWEPT };

/* What was in use at the mark. Nothing else can come into use while the store's lock is held. */
struct sweep_marks {
    enum sweep_phase phase;
    uint64_t snapshot;
    uint64_t garbage; /* the counter */
    uint64_t frames;  /* of the marked groups */
    uint32_t newest_dataset;
    bool has_later_dataset;
    struct key_set trajectories;
    struct key_set models;
    struct key_set groups;
    struct key_set dead_models;
    struct key_set retired; /* unmarked */
    /* A damaged record may point to anything of its kind, so all of that kind stays. */
    bool trajectories_unknown;
    bool models_unknown;
    bool groups_unknown;
};

static void advance(struct sweep_marks *marks, enum sweep_phase next)
{
    assert(next == marks->phase + 1);
    marks->phase = next;
}

static void add_id(struct key_set *set, uint32_t id)
{
    struct id_key key;
    key_set_add(set, key_of_id(&key, id).data);
}

static enum status mark_models(struct txn *txn, struct sweep_marks *marks, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_MODELS, .unchecked = true};
    struct model model;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        if (!db_cursor_check(&cursor))
            marks->models_unknown = true;
        else if ((status = registry_decode_model(cursor.value, &model, err)) == STATUS_OK)
            add_id(&marks->models, model.id);
    }
    return db_cursor_finish(&cursor, status, err);
}

static enum status mark_trajectories(struct txn *txn, struct sweep_marks *marks, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_TRAJECTORIES, .unchecked = true};
    struct trajectory trajectory;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        if (!db_cursor_check(&cursor))
            marks->trajectories_unknown = true;
        else if ((status = trajectory_decode(cursor.key, cursor.value, &trajectory, err)) ==
                 STATUS_OK)
            add_id(&marks->trajectories, trajectory.id);
    }
    return db_cursor_finish(&cursor, status, err);
}

/* Adds the start of each key of a table that is not marked. */
static enum status find_unmarked(struct txn *txn, unsigned table, const struct key_set *marked,
                                 struct key_set *dead, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = table, .unchecked = true};
    while (db_cursor_next(&cursor))
        if (cursor.key.size >= dead->key_size && !key_set_has(marked, cursor.key.data))
            key_set_add(dead, cursor.key.data);
    TRY(db_cursor_finish(&cursor, STATUS_OK, err));
    return bytes_status(&dead->keys, err);
}

static enum status mark_names(struct txn *txn, struct sweep_marks *marks, struct error *err)
{
    marks->snapshot = txn_number(txn);
    TRY(store_garbage(txn, &marks->garbage, err));
    TRY(mark_models(txn, marks, err));
    TRY(mark_trajectories(txn, marks, err));
    TRY(dataset_newest_id(txn, &marks->newest_dataset, err));
    enum status holds = dataset_holds(txn, NULL, &marks->trajectories.keys, err);
    if (holds != STATUS_DAMAGED)
        TRY(holds);
    marks->trajectories_unknown |= holds == STATUS_DAMAGED;
    TRY(key_set_sort(&marks->models, err));
    TRY(key_set_sort(&marks->trajectories, err));
    if (!marks->models_unknown)
        TRY(find_unmarked(txn, TABLE_MODEL_DETAILS, &marks->models, &marks->dead_models, err));
    if (holds == STATUS_DAMAGED)
        return STATUS_OK;
    return find_unmarked(txn, TABLE_RETIRED, &marks->trajectories, &marks->retired, err);
}

static enum status look_for_later_dataset(struct txn *txn, struct sweep_marks *marks,
                                          struct error *err)
{
    uint32_t newest;
    TRY(dataset_newest_id(txn, &newest, err));
    marks->has_later_dataset = newest != marks->newest_dataset;
    return STATUS_OK;
}

/* Moves the ids that are pinned from the retired ones to the marked. */
static enum status mark_pinned(const struct store *store, struct sweep_marks *marks,
                               struct error *err)
{
    assert(marks->phase == READERS_GONE);
    struct bytes *retired = &marks->retired.keys;
    size_t left = 0;
    int pins;
    TRY(pins_open(store, &pins, err));
    for (size_t at = 0; at < retired->size; at += KEY_ID_BYTES) {
        if (pins_have(pins, id_in_key(retired->data + at))) {
            key_set_add(&marks->trajectories, retired->data + at);
        } else {
            memmove(retired->data + left, retired->data + at, KEY_ID_BYTES);
            left += KEY_ID_BYTES;
        }
    }
    retired->size = left;
    file_close(&pins);
    return key_set_sort(&marks->trajectories, err);
}

static enum status mark_groups(struct txn *txn, struct sweep_marks *marks, struct error *err)
{
    struct db_cursor refs = {.txn = txn, .table = TABLE_GROUP_REFS, .unchecked = true};
    marks->groups_unknown = marks->trajectories_unknown;
    while (db_cursor_next(&refs)) {
        if (!key_set_has(&marks->trajectories, refs.key.data))
            continue;
        struct group_ref ref;
        if (db_cursor_check(&refs) && trajectory_decode_group(refs.key, refs.value, &ref)) {
            key_set_add(&marks->groups, ref.key.bytes);
            marks->frames += ref.frames;
        } else {
            marks->groups_unknown = true;
        }
    }
    TRY(db_cursor_finish(&refs, STATUS_OK, err));
    return key_set_sort(&marks->groups, err);
}

/* Some of the rows of dead trajectories. */
struct dead_rows {
    struct key_set rows;
    char from[PART_KEY_BYTES];
    bool more;
};

/* In a snapshot of its own: one that lasted would keep freed pages from being used again. */
static enum status find_dead_rows(struct db *catalog, const struct sweep_marks *marks,
                                  struct dead_rows *dead, struct error *err)
{
    struct txn txn;
    TRY(txn_read(catalog, &txn, err));
    struct db_cursor row = {&txn, TABLE_COLUMNS, .from = {dead->from, PART_KEY_BYTES},
                            .unchecked = true};
    while ((dead->more = db_cursor_next(&row)) && dead->rows.keys.size < DEAD_KEY_BYTES)
        if (row.key.size == PART_KEY_BYTES && !key_set_has(&marks->trajectories, row.key.data))
            key_set_add(&dead->rows, row.key.data);
    if (dead->more && row.key.size == PART_KEY_BYTES)
        memcpy(dead->from, row.key.data, PART_KEY_BYTES);
    enum status status = db_cursor_finish(&row, STATUS_OK, err);
    txn_close(&txn);
    return status;
}

/* The columns go last, since they are how the rest is found. */
static enum status delete_rows(const struct store *store, struct dead_rows *dead, struct error *err)
{
    TRY(key_set_delete(&dead->rows, store, store->catalog, TABLE_GROUP_REFS, err));
    return key_set_delete(&dead->rows, store, store->catalog, TABLE_COLUMNS, err);
}

static enum status sweep_rows(const struct store *store, const struct sweep_marks *marks,
                              struct error *err)
{
    assert(marks->phase == GROUPS_MARKED);
    struct dead_rows dead = {.rows = {PART_KEY_BYTES}, .more = !marks->trajectories_unknown};
    enum status status = STATUS_OK;
    while (dead.more && status == STATUS_OK) {
        bytes_clear(&dead.rows.keys);
        status = find_dead_rows(store->catalog, marks, &dead, err);
        if (status == STATUS_OK)
            status = delete_rows(store, &dead, err);
    }
    bytes_close(&dead.rows.keys);
    return status;
}

static enum status discard_model(struct txn *txn, void *key, struct error *err)
{
    return registry_discard(txn, &(struct staged_model){id_in_key(key)}, err);
}

static enum status sweep_shard(const struct store *store, struct db *shard,
                               const struct sweep_marks *marks, struct error *err)
{
    assert(marks->phase == GROUPS_MARKED && !marks->groups_unknown);
    struct key_set dead = {sizeof(struct hash)};
    struct txn txn;
    TRY(txn_read(shard, &txn, err));
    enum status status = find_unmarked(&txn, TABLE_GROUPS, &marks->groups, &dead, err);
    txn_close(&txn);
    if (status == STATUS_OK)
        status = shard_sweep(store, shard, &dead, err);
    bytes_close(&dead.keys);
    return status;
}

static bool old_readers_have_left(struct db *catalog, uint64_t snapshot)
{
    db_forget_dead_readers(catalog);
    for (int waited = 0; db_has_reader_before(catalog, snapshot); waited++) {
        if (waited == READER_WAIT_MS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

/* The steps of a damaged record stay, and do no harm. */
static enum status remove_steps(struct txn *txn, void *context, struct error *err)
{
    const struct sweep_marks *marks = context;
    const struct bytes *ids = &marks->retired.keys;
    assert(marks->phase == SWEPT);
    for (size_t at = 0; at < ids->size; at += KEY_ID_BYTES) {
        struct trajectory retired;
        enum status status = trajectory_find_kept(txn, id_in_key(ids->data + at), &retired, err);
        if (status == STATUS_DAMAGED)
            continue;
        TRY(status);
        TRY(growth_remove_steps(txn, retired.last_step, err));
        TRY(frame_end_remove_all(txn, retired.id, err));
    }
    return STATUS_OK;
}

/* It needs room before it frees any, so on a full disk it is left to a later sweep. */
static enum status renew_index(const struct store *store, const struct sweep_marks *marks,
                               struct error *err)
{
    assert(marks->phase == SWEPT);
    if (marks->groups_unknown)
        return STATUS_OK;
    enum status status = hash_index_renew(store, marks->frames, err);
    return status == STATUS_DISK_FULL ? STATUS_OK : status;
}

static enum status lower_counter(struct txn *txn, void *context, struct error *err)
{
    const struct sweep_marks *marks = context;
    assert(marks->phase == SWEPT);
    return store_add_garbage(txn, -(int64_t)marks->garbage, err);
}

typedef enum status mark_fn(struct txn *txn, struct sweep_marks *marks, struct error *err);

static enum status mark_in_snapshot(const struct store *store, mark_fn *mark,
                                    struct sweep_marks *marks, struct error *err)
{
    struct txn txn;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = mark(&txn, marks, err);
    txn_close(&txn);
    return status;
}

static enum status sweep(const struct store *store, struct sweep_marks *marks, struct error *err)
{
    const struct bytes *dead_models = &marks->dead_models.keys;
    TRY(mark_in_snapshot(store, mark_names, marks, err));
    advance(marks, NAMES_MARKED);

    for (size_t at = 0; at < dead_models->size; at += KEY_ID_BYTES)
        TRY(disk_reserve_write(store, store->catalog, discard_model, dead_models->data + at, err));
    if (!old_readers_have_left(store->catalog, marks->snapshot))
        return STATUS_OK;
    TRY(mark_in_snapshot(store, look_for_later_dataset, marks, err));
    if (marks->has_later_dataset)
        return STATUS_OK;
    advance(marks, READERS_GONE);

    TRY(mark_pinned(store, marks, err));
    TRY(mark_in_snapshot(store, mark_groups, marks, err));
    advance(marks, GROUPS_MARKED);

    TRY(sweep_rows(store, marks, err));
    for (unsigned i = 0; i < store->shard_count && !marks->groups_unknown; i++)
        TRY(sweep_shard(store, store->shards[i], marks, err));
    advance(marks, SWEPT);

    if (marks->retired.keys.size)
        TRY(disk_reserve_write(store, store->catalog, remove_steps, marks, err));
    TRY(key_set_delete(&marks->retired, store, store->catalog, TABLE_RETIRED, err));
    TRY(renew_index(store, marks, err));
    return disk_reserve_write(store, store->catalog, lower_counter, marks, err);
}

/* A pin ends without a write, so the garbage counter cannot show that. */
static bool has_unused_retired(const struct store *store, struct txn *txn)
{
    struct key_set held = {KEY_ID_BYTES}, unheld = {KEY_ID_BYTES};
    struct error ignored;
    uint64_t retired = 0;
    bool found = false;
    int pins = -1;
    if (table_count(txn, TABLE_RETIRED, &retired, &ignored) == STATUS_OK && retired &&
        dataset_holds(txn, NULL, &held.keys, &ignored) == STATUS_OK &&
        key_set_sort(&held, &ignored) == STATUS_OK &&
        find_unmarked(txn, TABLE_RETIRED, &held, &unheld, &ignored) == STATUS_OK &&
        pins_open(store, &pins, &ignored) == STATUS_OK)
        for (size_t at = 0; !found && at < unheld.keys.size; at += KEY_ID_BYTES)
            found = !pins_have(pins, id_in_key(unheld.keys.data + at));
    file_close(&pins);
    bytes_close(&held.keys);
    bytes_close(&unheld.keys);
    return found;
}

bool sweep_is_due(const struct store *store)
{
    struct error ignored;
    struct txn txn;
    uint64_t garbage = 0;
    if (txn_read(store->catalog, &txn, &ignored) != STATUS_OK)
        return false;
    store_garbage(&txn, &garbage, &ignored);
    bool is_due = garbage > 0 || has_unused_retired(store, &txn);
    txn_close(&txn);
    return is_due;
}

enum status sweep_store(const struct store *store, struct error *err)
{
    struct sweep_marks marks = {.trajectories = {KEY_ID_BYTES},
                                .models = {KEY_ID_BYTES},
                                .groups = {MARK_BYTES},
                                .dead_models = {KEY_ID_BYTES},
                                .retired = {KEY_ID_BYTES}};
    enum status status = sweep_is_due(store) ? sweep(store, &marks, err) : STATUS_OK;
    bytes_close(&marks.trajectories.keys);
    bytes_close(&marks.models.keys);
    bytes_close(&marks.groups.keys);
    bytes_close(&marks.dead_models.keys);
    bytes_close(&marks.retired.keys);
    return status;
}

enum status sweep_unless_locked(const struct store *store, struct error *err)
{
    struct error ignored;
    int lock;
    if (!sweep_is_due(store) || store_try_lock(store, &lock, &ignored) != STATUS_OK)
        return STATUS_OK;
    enum status status = sweep_store(store, err);
    file_close(&lock);
    return status;
}
