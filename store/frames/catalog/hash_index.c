/* Keeps the list of the index's runs, decides which to merge, and searches them.
 *
 * A merge goes on a little with each write, in proportion to what that adds. So no job pays for
 * the size of the store. */
#include "store/frames/catalog/hash_index.h"

#include "store/core/id_key.h"
#include "store/frames/catalog/hash_run.h"
#include "store/frames/codec/columns.h"

enum {
    FULL_ENTRIES = 1 << 19,
    TIER_RUNS = HASH_RUN_MAX_SOURCES, /* so many of one tier are merged into one of the next */
    SMALL_ENTRIES = 512,              /* about a page. Any two runs below this are merged */
    MERGED_PER_ENTRY = 2,
    LEAST_MERGED = 1 << 14,
    OLD_PREFIX_BYTES = 8, /* format 1 has a row for each frame, whose key is this and the place */
    OLD_KEY_BYTES = OLD_PREFIX_BYTES + PART_KEY_BYTES,
};

/* It sorts before the pages. */
static const struct view LIST_KEY = {"", 1};

/* The record under that key. */
struct __attribute__((packed)) run_list {
    uint64_t last_number;
    uint8_t has_gaps; /* damage has cost it entries, so a miss proves nothing */
    struct hash_run runs[];
};

static size_t run_count(struct view record)
{
    return (record.size - sizeof(struct run_list)) / sizeof(struct hash_run);
}

static enum status damaged(struct error *err)
{
    return error_set(err, STATUS_DAMAGED, "the index of hashes is damaged; run slabd verify");
}

static enum status read_list(struct txn *txn, struct view *record, struct error *err)
{
    static const struct run_list EMPTY;
    uint64_t pages;
    enum status status = table_get(txn, TABLE_HASH_RUNS, LIST_KEY, record, err);
    if (status == STATUS_OK && record->size < sizeof EMPTY)
        return damaged(err);
    if (status != STATUS_NOT_FOUND)
        return status;
    *record = (struct view){(const char *)&EMPTY, sizeof EMPTY};
    TRY(table_count(txn, TABLE_HASH_RUNS, &pages, err));
    return pages ? damaged(err) : STATUS_OK;
}

static struct hash_entry entry_of(struct hash hash, uint32_t id, uint64_t frame)
{
    uint32_t prefix = (uint32_t)big_endian_load(hash.bytes, sizeof prefix);
    return (struct hash_entry){prefix, id, (uint32_t)frame};
}

void hash_index_add(struct hash_index_writer *writer, struct hash hash, uint32_t id, uint64_t frame)
{
    struct hash_entry entry = entry_of(hash, id, frame);
    bytes_put(&writer->entries, &entry, sizeof entry);
}

bool hash_index_is_full(const struct hash_index_writer *writer)
{
    return writer->entries.size / sizeof(struct hash_entry) >= FULL_ENTRIES;
}

void hash_index_writer_close(struct hash_index_writer *writer)
{
    bytes_close(&writer->entries);
}

/* A copy of the list that is being changed. */
struct list_edit {
    struct txn *txn;
    struct bytes record;
    uint64_t last_left_alone; /* no run up to this number is merged */
};

static struct run_list *list_of(const struct list_edit *edit)
{
    return (struct run_list *)edit->record.data;
}

static struct hash_run *end_of(const struct list_edit *edit)
{
    return list_of(edit)->runs + run_count(bytes_view(&edit->record));
}

static enum status begin_edit(struct list_edit *edit, struct error *err)
{
    struct view record;
    TRY(read_list(edit->txn, &record, err));
    bytes_put_view(&edit->record, record);
    return bytes_status(&edit->record, err);
}

/* Saves the list, less its empty runs. */
static enum status end_edit(struct list_edit *edit, struct error *err)
{
    struct hash_run *kept = list_of(edit)->runs;
    for (const struct hash_run *run = kept; run < end_of(edit); run++)
        if (run->entries)
            *kept++ = *run;
    struct view record = {edit->record.data, (size_t)((char *)kept - edit->record.data)};
    return table_put(edit->txn, TABLE_HASH_RUNS, LIST_KEY, record, err);
}

static unsigned tier_of(const struct hash_run *run)
{
    unsigned tier = 0;
    for (uint64_t size = run->entries / SMALL_ENTRIES; size; size /= TIER_RUNS)
        tier++;
    return tier;
}

static size_t find_sources(const struct list_edit *edit, const struct hash_run *target,
                           struct hash_run *sources[TIER_RUNS])
{
    size_t count = 0;
    for (struct hash_run *run = list_of(edit)->runs; run < target && count < TIER_RUNS; run++)
        if (run->merges_into == target->number)
            sources[count++] = run;
    return count;
}

/* If a tier is full, adds an empty run for its runs to merge into. */
static void plan_merge(struct list_edit *edit, unsigned tier)
{
    struct hash_run *chosen[TIER_RUNS], *sources[TIER_RUNS];
    size_t count = 0, wanted = tier ? TIER_RUNS : 2;
    for (struct hash_run *run = list_of(edit)->runs; run < end_of(edit) && count < wanted; run++)
        if (run->number > edit->last_left_alone && run->entries && tier_of(run) == tier &&
            !run->merges_into && !find_sources(edit, run, sources))
            chosen[count++] = run;
    if (count < wanted)
        return;
    struct hash_run target = {++list_of(edit)->last_number, .lowest_id = UINT32_MAX};
    for (size_t i = 0; i < count; i++) {
        struct hash_run *run = chosen[i];
        run->merges_into = target.number;
        if (run->lowest_id < target.lowest_id)
            target.lowest_id = run->lowest_id;
        if (run->highest_id > target.highest_id)
            target.highest_id = run->highest_id;
        if (run->highest_frame > target.highest_frame)
            target.highest_frame = run->highest_frame;
    }
    bytes_put(&edit->record, &target, sizeof target);
}

static enum status merge_some(struct list_edit *edit, uint64_t budget, struct error *err)
{
    const struct hash_run largest = {.entries = UINT64_MAX};
    for (unsigned tier = 0, last = tier_of(&largest); tier <= last; tier++)
        plan_merge(edit, tier);
    TRY(bytes_status(&edit->record, err));
    for (struct hash_run *target = list_of(edit)->runs; target < end_of(edit); target++) {
        struct hash_run *sources[TIER_RUNS];
        size_t count = find_sources(edit, target, sources);
        if (count && target->number > edit->last_left_alone)
            TRY(hash_run_merge(edit->txn, sources, count, target, budget, err));
    }
    return STATUS_OK;
}

static enum status edit_in_run(struct list_edit *edit, struct bytes *entries, struct error *err)
{
    size_t count = entries->size / sizeof(struct hash_entry);
    TRY(begin_edit(edit, err));
    struct hash_run run = {++list_of(edit)->last_number};
    TRY(hash_run_write(edit->txn, &run, (struct hash_entry *)entries->data, count, err));
    bytes_put(&edit->record, &run, sizeof run);
    TRY(merge_some(edit, LEAST_MERGED + MERGED_PER_ENTRY * count, err));
    return end_edit(edit, err);
}

static enum status add_run(struct hash_index_writer *writer, struct txn *txn,
                           uint64_t last_left_alone, struct error *err)
{
    struct list_edit edit = {txn, .last_left_alone = last_left_alone};
    TRY(bytes_status(&writer->entries, err));
    enum status status =
        writer->entries.size ? edit_in_run(&edit, &writer->entries, err) : STATUS_OK;
    bytes_close(&edit.record);
    return status;
}

/* Empties a damaged index, and leaves it to the next sweep. */
static enum status give_up(struct txn *txn, struct error *err)
{
    const struct run_list list = {.has_gaps = true};
    TRY(table_clear(txn, TABLE_HASH_RUNS, err));
    TRY(table_put(txn, TABLE_HASH_RUNS, LIST_KEY, (struct view){(const char *)&list, sizeof list},
                  err));
    return store_add_garbage(txn, 1, err);
}

enum status hash_index_put_all(struct hash_index_writer *writer, struct txn *txn, struct error *err)
{
    enum status status = add_run(writer, txn, 0, err);
    if (status == STATUS_DAMAGED && (status = give_up(txn, err)) == STATUS_OK)
        status = add_run(writer, txn, 0, err);
    bytes_clear(&writer->entries);
    return status;
}

enum status hash_index_flush(struct hash_index_writer *writer, struct db *catalog,
                             struct error *err)
{
    struct txn txn;
    if (!writer->entries.size)
        return bytes_status(&writer->entries, err);
    TRY(txn_write(catalog, &txn, err));
    return txn_finish(&txn, hash_index_put_all(writer, &txn, err), err);
}

struct hash_search {
    struct txn *txn;
    struct hash hash;
    hash_confirm_fn *confirm;
    void *context;
    uint32_t highest_id;
    bool has_found;
};

/* STATUS_NOT_FOUND unless it is the best from now on. It may raise the entry's frame. */
static enum status try_entry(struct hash_search *search, struct hash_entry *entry,
                             struct error *err)
{
    struct frame_place place = {entry->id, entry->frame};
    enum status status = search->confirm(search->context, &place, &search->highest_id, err);
    search->has_found |= status == STATUS_OK;
    entry->frame = (uint32_t)place.frame;
    return status;
}

static bool may_be_better(const struct hash_search *search, struct hash_entry entry)
{
    return !hash_entry_is_below(entry_of(search->hash, search->highest_id, UINT32_MAX), entry);
}

/* Ends with STATUS_NOT_FOUND unless it fails. */
static enum status search_run(struct hash_search *search, const struct hash_run *run,
                              struct error *err)
{
    struct hash_entry entry = entry_of(search->hash, run->lowest_id, 0);
    while (may_be_better(search, entry)) {
        TRY(hash_run_seek(search->txn, run, &entry, err));
        if (!may_be_better(search, entry))
            break;
        enum status status = try_entry(search, &entry, err);
        if (status != STATUS_OK && status != STATUS_NOT_FOUND)
            return status;
        entry.frame++;
        entry.id += !entry.frame;
    }
    return STATUS_NOT_FOUND;
}

/* None of their frames came by growth, so the first is the best of them. */
static enum status search_old_rows(struct hash_search *search, struct error *err)
{
    struct db_cursor rows = {search->txn, TABLE_FRAME_HASHES,
                             .prefix = {search->hash.bytes, OLD_PREFIX_BYTES}};
    enum status status = STATUS_NOT_FOUND;
    while (status == STATUS_NOT_FOUND && db_cursor_next(&rows)) {
        const char *place = rows.key.data + OLD_PREFIX_BYTES;
        struct hash_entry entry = entry_of(search->hash, id_in_key(place), index_in_key(place));
        status = try_entry(search, &entry, err);
    }
    return db_cursor_finish(&rows, status == STATUS_NOT_FOUND ? STATUS_OK : status, err);
}

enum status hash_index_find(struct txn *txn, struct hash hash, hash_confirm_fn *confirm,
                            void *context, struct error *err)
{
    struct hash_search search = {txn, hash, confirm, context, .highest_id = UINT32_MAX - 1};
    struct view record;
    TRY(search_old_rows(&search, err));
    TRY(read_list(txn, &record, err));
    const struct run_list *list = (const void *)record.data;
    for (size_t i = 0; i < run_count(record); i++) {
        enum status status = search_run(&search, &list->runs[i], err);
        if (status != STATUS_NOT_FOUND)
            return status;
    }
    if (search.has_found)
        return STATUS_OK;
    return list->has_gaps ? damaged(err)
                          : error_set(err, STATUS_NOT_FOUND, "no stored frame has this hash");
}

enum status hash_index_check(struct txn *txn, struct hash hash, uint32_t id, uint64_t frame,
                             size_t *hint, struct error *err)
{
    const struct hash_entry wanted = entry_of(hash, id, frame);
    struct view record, ignored;
    TRY(read_list(txn, &record, err));
    const struct run_list *list = (const void *)record.data;
    for (size_t i = 0, count = run_count(record); i < count; i++) {
        const struct hash_run *run = &list->runs[(*hint + i) % count];
        struct hash_entry found = wanted;
        if (id < run->lowest_id || id > run->highest_id)
            continue;
        enum status status = hash_run_seek(txn, run, &found, err);
        if (status != STATUS_OK && status != STATUS_NOT_FOUND)
            return status;
        if (status == STATUS_OK && !hash_entry_is_below(wanted, found)) {
            *hint = (*hint + i) % count;
            return STATUS_OK;
        }
    }
    char key[OLD_KEY_BYTES];
    struct id_key place;
    memcpy(key, hash.bytes, OLD_PREFIX_BYTES);
    memcpy(key + OLD_PREFIX_BYTES, key_of_part(&place, id, frame).data, PART_KEY_BYTES);
    return table_get(txn, TABLE_FRAME_HASHES, (struct view){key, sizeof key}, &ignored, err);
}

/* New runs are added beside the old ones, which go in the last transaction. */
struct renewal {
    uint64_t frames;
    bool is_due;
    uint64_t last_old; /* the number of a run */
    struct hash_index_writer writer;
    char from[PART_KEY_BYTES]; /* the next row of the columns */
    bool more;
    bool has_gaps;
};

static enum status inspect(struct txn *txn, struct renewal *renewal, struct error *err)
{
    struct view record;
    uint64_t old_rows, entries = 0;
    TRY(table_count(txn, TABLE_FRAME_HASHES, &old_rows, err));
    TRY(read_list(txn, &record, err));
    const struct run_list *list = (const void *)record.data;
    for (size_t i = 0; i < run_count(record); i++) {
        TRY(hash_run_check(txn, &list->runs[i], err));
        entries += list->runs[i].entries;
    }
    renewal->last_old = list->last_number;
    renewal->is_due = old_rows || list->has_gaps ||
                      entries > renewal->frames + renewal->frames / 2 + SMALL_ENTRIES;
    return STATUS_OK;
}

static enum status begin_renewal(struct db *catalog, struct renewal *renewal, struct error *err)
{
    struct txn txn;
    TRY(txn_read(catalog, &txn, err));
    enum status status = inspect(&txn, renewal, err);
    txn_close(&txn);
    if (status != STATUS_DAMAGED)
        return status;
    renewal->is_due = true;
    TRY(txn_write(catalog, &txn, err));
    return txn_finish(&txn, give_up(&txn, err), err);
}

static void add_row(struct renewal *renewal, const struct db_cursor *row)
{
    struct columns columns;
    struct error ignored;
    if (!db_cursor_check(row) || columns_unpack(row->value, &columns, &ignored) != STATUS_OK) {
        renewal->has_gaps = true;
        return;
    }
    for (size_t i = 0; i < columns.frames; i++)
        hash_index_add(&renewal->writer, columns_hash(&columns, i), id_in_key(row->key.data),
                       index_in_key(row->key.data) + i);
}

static enum status add_next_run(struct txn *txn, struct renewal *renewal, struct error *err)
{
    struct db_cursor row = {txn, TABLE_COLUMNS, .from = {renewal->from, PART_KEY_BYTES},
                            .unchecked = true};
    bytes_clear(&renewal->writer.entries);
    while ((renewal->more = db_cursor_next(&row)) &&
           !(hash_index_is_full(&renewal->writer) && db_cursor_check(&row)))
        add_row(renewal, &row);
    if (renewal->more)
        memcpy(renewal->from, row.key.data, PART_KEY_BYTES);
    TRY(db_cursor_finish(&row, STATUS_OK, err));
    return add_run(&renewal->writer, txn, renewal->last_old, err);
}

static enum status edit_out_old_runs(struct list_edit *edit, const struct renewal *renewal,
                                     struct error *err)
{
    TRY(begin_edit(edit, err));
    list_of(edit)->has_gaps = renewal->has_gaps;
    for (struct hash_run *run = list_of(edit)->runs; run < end_of(edit); run++)
        if (run->number <= renewal->last_old) {
            TRY(hash_run_remove(edit->txn, run, err));
            run->entries = 0;
        }
    return end_edit(edit, err);
}

static enum status end_renewal(struct txn *txn, struct renewal *renewal, struct error *err)
{
    struct list_edit edit = {txn};
    TRY(table_clear(txn, TABLE_FRAME_HASHES, err));
    enum status status = edit_out_old_runs(&edit, renewal, err);
    bytes_close(&edit.record);
    return status;
}

typedef enum status renewal_step_fn(struct txn *txn, struct renewal *renewal, struct error *err);

static enum status take_step(const struct store *store, renewal_step_fn *step,
                             struct renewal *renewal, struct error *err)
{
    struct txn txn;
    TRY(txn_write(store->catalog, &txn, err));
    return txn_finish(&txn, step(&txn, renewal, err), err);
}

enum status hash_index_renew(const struct store *store, uint64_t frames, struct error *err)
{
    struct renewal renewal = {frames, .more = true};
    TRY(db_catch_up(store->catalog, err));
    TRY(begin_renewal(store->catalog, &renewal, err));
    if (!renewal.is_due)
        return STATUS_OK;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && renewal.more)
        status = take_step(store, add_next_run, &renewal, err);
    hash_index_writer_close(&renewal.writer);
    return status == STATUS_OK ? take_step(store, end_renewal, &renewal, err) : status;
}
