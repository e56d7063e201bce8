/* Scans a selection twice, and gives each key's values to a summary. There is a row of summaries
 * for the whole selection, and one for each value of `by`:
 *
 *                frames, elements | natoms | energy | ... | config_type
 *     all                         |        |        |     |
 *     by = bulk                   |        |        |     |
 *     by = slab                   |        |        |     |
 *
 * The first scan adds the rows and the metadata keys as it meets them. */
#include "store/frames/select/frame_stats.h"

#include "store/frames/select/key_summary.h"
#include "store/frames/select/matches.h"
#include "store/frames/select/place_walk.h"

#include <stdlib.h>

static const enum frame_key_kind USUAL[] = {KEY_NATOMS, KEY_ENERGY, KEY_ENERGY_PER_ATOM, KEY_FMAX,
                                            KEY_VOLUME};

struct stats_row {
    uint64_t frames, atoms;
    struct {
        uint64_t frames, atoms;
    } elements[ELEMENT_COUNT];
    struct bytes summaries; /* by the number of their key; the last ones may be missing */
};

/* The matches in one group of frames that belong to one row. */
struct row_share {
    size_t row;
    uint64_t mask;
};

struct frame_stats {
    struct frame_key usual[COUNT_OF(USUAL)];
    struct stats_choice named; /* the keys with the first numbers */
    bool finds_metadata;
    struct dictionary metadata; /* the names of the further keys */
    struct bytes text_bytes;    /* a uint64_t for each key: what its texts take in all rows */
    size_t all_text_bytes, most_text_bytes;
    struct dictionary row_names; /* from the second row on */
    size_t row_name_bytes;
    struct bytes rows;
    bool is_second_scan;
    struct row_share shares[GROUP_MAX_FRAMES + 1]; /* of the group that is being visited */
    size_t share_count;
};

static enum status parse_keys(const char *text, struct key_catalog *key_catalog,
                              struct txn *catalog, struct arena *arena,
                              const struct frame_key **keys, size_t *count, struct error *err)
{
    struct frame_key *parsed;
    TRY(frame_key_parse_list(view_of(text), arena, &parsed, count, err));
    for (size_t i = 0; i < *count; i++)
        TRY(key_catalog_check(key_catalog, catalog, &parsed[i], KINDS_SCALAR, err));
    *keys = parsed;
    return STATUS_OK;
}

enum status stats_choice_parse(const char *keys, const char *by, struct key_catalog *key_catalog,
                               struct txn *catalog, struct arena *arena,
                               struct stats_choice *choice, struct error *err)
{
    size_t by_count = 1;
    *choice = (struct stats_choice){0};
    if (keys &&
        parse_keys(keys, key_catalog, catalog, arena, &choice->keys, &choice->key_count, err))
        return error_context(err, "keys");
    if (by && parse_keys(by, key_catalog, catalog, arena, &choice->by, &by_count, err))
        return error_context(err, "by");
    if (by_count != 1)
        return error_set(err, STATUS_BAD_REQUEST, "by: give one key, not \"%.200s\"", by);
    return STATUS_OK;
}

static size_t count_keys(const struct frame_stats *stats)
{
    return stats->text_bytes.size / sizeof(uint64_t);
}

static size_t count_rows(const struct frame_stats *stats)
{
    return stats->rows.size / sizeof(struct stats_row);
}

static struct stats_row *row_at(const struct frame_stats *stats, size_t row)
{
    return (struct stats_row *)stats->rows.data + row;
}

/* NULL if the row has none yet. */
static struct key_summary *summary_at(const struct stats_row *row, size_t key)
{
    return key < row->summaries.size / sizeof(struct key_summary)
               ? (struct key_summary *)row->summaries.data + key
               : NULL;
}

static enum status check_size(const struct frame_stats *stats, struct error *err)
{
    TRY(bytes_status(&stats->rows, err));
    TRY(bytes_status(&stats->text_bytes, err));
    if (count_rows(stats) > STATS_MOST_GROUPS + 1)
        return error_set(err, STATUS_TOO_LARGE,
                         "by: the key has more than %d values; narrow `where`, or give another",
                         STATS_MOST_GROUPS);
    if (stats->row_name_bytes > stats->most_text_bytes)
        return error_set(err, STATUS_TOO_LARGE,
                         "by: the key's values take more than %zu bytes; narrow `where`, or raise "
                         "the server's --selection-bytes",
                         stats->most_text_bytes);
    if (count_rows(stats) * count_keys(stats) > STATS_MOST_SUMMARIES)
        return error_set(err, STATUS_TOO_LARGE,
                         "the keys times the groups are more than %d; pick some, as in "
                         "keys=energy,fmax",
                         STATS_MOST_SUMMARIES);
    return STATUS_OK;
}

static enum status find_row(struct frame_stats *stats, struct view name, size_t *row,
                            struct error *err)
{
    *row = dictionary_add(&stats->row_names, name) + 1;
    TRY(dictionary_status(&stats->row_names, err));
    if (*row < count_rows(stats))
        return STATUS_OK;
    stats->row_name_bytes += name.size;
    bytes_put(&stats->rows, &(struct stats_row){0}, sizeof(struct stats_row));
    return check_size(stats, err);
}

static enum status find_metadata_key(struct frame_stats *stats, struct view name, size_t *key,
                                     struct error *err)
{
    *key = stats->named.key_count + dictionary_add(&stats->metadata, name);
    TRY(dictionary_status(&stats->metadata, err));
    if (*key < count_keys(stats))
        return STATUS_OK;
    bytes_put_u64(&stats->text_bytes, 0);
    return check_size(stats, err);
}

static enum status share_among_rows(struct frame_stats *stats, const struct column_group *group,
                                    uint64_t mask, struct error *err)
{
    const struct frame_key *by = stats->named.by;
    struct frame_key_values values;
    char buffer[FORMULA_SIZE];
    stats->shares[0] = (struct row_share){0, mask};
    stats->share_count = 1;
    if (!by)
        return STATUS_OK;
    frame_key_load(by, group, &values);
    if (frame_key_type(by) != KEY_IS_FLAG)
        mask &= values.numbers | values.bools | values.texts;
    for (; mask; mask &= mask - 1) {
        size_t row, at = stats->share_count - 1;
        TRY(find_row(stats, frame_key_spell(by, group, &values, __builtin_ctzll(mask), buffer),
                     &row, err));
        while (at && stats->shares[at].row != row)
            at--;
        if (!at)
            stats->shares[at = stats->share_count++] = (struct row_share){row};
        stats->shares[at].mask |= mask & -mask;
    }
    return STATUS_OK;
}

/* Counts the frames and the atoms, given the column of all atoms or of one element's. */
static void count_atoms(struct frame_stats *stats, const struct column *column)
{
    double numbers[GROUP_MAX_FRAMES];
    int element = column->kind == COLUMN_ELEMENT ? element_find(column->name) : -1;
    column_numbers(column, numbers);
    for (size_t i = 0; i < stats->share_count; i++) {
        struct stats_row *row = row_at(stats, stats->shares[i].row);
        uint64_t frames = 0, atoms = 0;
        for (uint64_t mask = stats->shares[i].mask & column->present; mask; mask &= mask - 1) {
            atoms += (uint64_t)numbers[__builtin_ctzll(mask)];
            frames++;
        }
        if (element < 0) {
            row->frames += frames;
            row->atoms += atoms;
        } else {
            row->elements[element].frames += frames;
            row->elements[element].atoms += atoms;
        }
    }
}

static enum status make_summary(struct stats_row *row, size_t key, struct key_summary **summary,
                                struct error *err)
{
    while (!(*summary = summary_at(row, key))) {
        bytes_put(&row->summaries, &(struct key_summary){0}, sizeof **summary);
        TRY(bytes_status(&row->summaries, err));
    }
    return STATUS_OK;
}

/* A key such as an id has a text for each frame. It gives way, so that the others stay exact. */
static enum status forget_largest_key(struct frame_stats *stats, struct error *err)
{
    uint64_t *bytes = (uint64_t *)stats->text_bytes.data;
    size_t largest = 0;
    for (size_t key = 0; key < count_keys(stats); key++)
        largest = bytes[key] > bytes[largest] ? key : largest;
    for (size_t row = 0; row < count_rows(stats); row++) {
        struct key_summary *summary;
        TRY(make_summary(row_at(stats, row), largest, &summary, err));
        key_summary_forget_texts(summary);
    }
    stats->all_text_bytes -= bytes[largest];
    bytes[largest] = 0;
    return STATUS_OK;
}

static enum status add_values(struct frame_stats *stats, size_t number, const struct frame_key *key,
                              const struct column_group *group, struct frame_key_values *values,
                              struct error *err)
{
    frame_key_take_not_finite(key, stats->shares[0].mask, values);
    for (size_t i = 0; i < stats->share_count; i++) {
        struct key_summary *summary;
        TRY(make_summary(row_at(stats, stats->shares[i].row), number, &summary, err));
        if (stats->is_second_scan) {
            key_summary_spread(summary, values, stats->shares[i].mask);
            continue;
        }
        size_t before = summary->text_bytes;
        /* A row may have begun after the key gave way. */
        summary->forgets_texts = summary_at(row_at(stats, 0), number)->forgets_texts;
        TRY(key_summary_add(summary, key, group, values, stats->shares[i].mask, err));
        ((uint64_t *)stats->text_bytes.data)[number] += summary->text_bytes - before;
        stats->all_text_bytes += summary->text_bytes - before;
    }
    while (stats->all_text_bytes > stats->most_text_bytes)
        TRY(forget_largest_key(stats, err));
    return STATUS_OK;
}

static enum status add_metadata(struct frame_stats *stats, const struct column_group *group,
                                const struct column *column, struct error *err)
{
    struct frame_key_values values;
    size_t number;
    values.numbers = values.bools = values.texts = values.others = 0;
    frame_key_add_column(column, &values);
    TRY(find_metadata_key(stats, column->name, &number, err));
    return add_values(stats, number, &(struct frame_key){KEY_METADATA}, group, &values, err);
}

static enum status add_group(struct frame_stats *stats, const struct column_group *group,
                             uint64_t mask, struct error *err)
{
    struct frame_key_values values;
    struct column column;
    TRY(share_among_rows(stats, group, mask, err));
    for (size_t i = 0; i < stats->named.key_count; i++) {
        frame_key_load(&stats->named.keys[i], group, &values);
        TRY(add_values(stats, i, &stats->named.keys[i], group, &values, err));
    }
    for (struct view rest = group->columns.entries;
         columns_next(&group->columns, &rest, &column);) {
        if (!(column.present & mask))
            continue;
        if ((column.kind == COLUMN_NATOMS || column.kind == COLUMN_ELEMENT) &&
            !stats->is_second_scan)
            count_atoms(stats, &column);
        if (stats->finds_metadata && KINDS_SCALAR >> column.kind & 1)
            TRY(add_metadata(stats, group, &column, err));
    }
    return STATUS_OK;
}

/* As `where` would spell it. */
static void write_metadata_name(struct view name, struct bulk_json *json)
{
    struct frame_key plain = frame_key_named(name);
    struct bytes spelling = {0};
    if (plain.kind != KEY_METADATA || plain.name.size != name.size)
        bytes_put_text(&spelling, "meta.");
    bytes_put_view(&spelling, name);
    bulk_json_key(json, bytes_view(&spelling));
    json->out->failed |= spelling.failed;
    bytes_close(&spelling);
}

static void write_keys(const struct frame_stats *stats, const struct stats_row *row,
                       struct bulk_json *json)
{
    const struct key_summary none = {0};
    size_t named = stats->named.key_count;
    bulk_json_object(json, "keys");
    for (size_t key = 0; key < count_keys(stats); key++) {
        const struct key_summary *summary = summary_at(row, key) ? summary_at(row, key) : &none;
        if (key < named)
            bulk_json_key(json, stats->named.keys[key].spelling);
        else if (summary->count || summary->not_finite)
            write_metadata_name(dictionary_get(&stats->metadata, key - named), json);
        else
            continue;
        key_summary_write(summary, json);
    }
    bulk_json_object_end(json);
}

/* Writes the members of an object. */
static void write_row(const struct frame_stats *stats, const struct stats_row *row,
                      struct bulk_json *json)
{
    bulk_json_u64(json, "frames", row->frames);
    bulk_json_u64(json, "atoms", row->atoms);
    bulk_json_object(json, "elements");
    for (int number = 0; number < ELEMENT_COUNT; number++) {
        if (!row->elements[number].frames)
            continue;
        bulk_json_object(json, element_symbol(number));
        bulk_json_u64(json, "frames", row->elements[number].frames);
        bulk_json_u64(json, "atoms", row->elements[number].atoms);
        bulk_json_object_end(json);
    }
    bulk_json_object_end(json);
    write_keys(stats, row, json);
}

static void write_stats(const struct frame_stats *stats, struct bulk_json *json)
{
    bulk_json_object(json, NULL);
    write_row(stats, row_at(stats, 0), json);
    if (stats->named.by) {
        bulk_json_object(json, "groups");
        for (size_t row = 1; row < count_rows(stats); row++) {
            bulk_json_key(json, dictionary_get(&stats->row_names, row - 1));
            bulk_json_object(json, NULL);
            write_row(stats, row_at(stats, row), json);
            bulk_json_object_end(json);
        }
        bulk_json_object_end(json);
    }
    bulk_json_object_end(json);
}

static enum status open_stats(struct frame_stats *stats, const struct stats_choice *choice,
                              struct error *err)
{
    stats->named = *choice;
    if (!choice->key_count) {
        for (size_t i = 0; i < COUNT_OF(USUAL); i++)
            stats->usual[i] = frame_key_named(view_of(frame_key_kind_name(USUAL[i])));
        stats->named = (struct stats_choice){stats->usual, COUNT_OF(USUAL), choice->by};
        stats->finds_metadata = true;
    }
    for (size_t i = 0; i < stats->named.key_count; i++)
        bytes_put_u64(&stats->text_bytes, 0);
    bytes_put(&stats->rows, &(struct stats_row){0}, sizeof(struct stats_row));
    return check_size(stats, err);
}

static void close_stats(struct frame_stats *stats)
{
    for (size_t i = 0; i < count_rows(stats); i++) {
        struct stats_row *row = row_at(stats, i);
        for (size_t key = 0; summary_at(row, key); key++)
            key_summary_close(summary_at(row, key));
        bytes_close(&row->summaries);
    }
    bytes_close(&stats->rows);
    bytes_close(&stats->text_bytes);
    dictionary_close(&stats->row_names);
    dictionary_close(&stats->metadata);
}

/* Where the frames come from: a scan, or with a limit that cuts the matches short, a list. */
struct stats_source {
    struct txn *catalog;
    const struct frame_query *query;
    size_t unique_bytes;
    struct trajectory_set set;
    bool is_listed;
    struct place_walk list;
    struct bytes places; /* on their way to the list */
};

static enum status list_first(const struct pager *pager, struct selection_scope scope,
                              uint64_t limit, struct stats_source *source, struct error *err)
{
    enum { FRAMES_AT_A_TIME = 4096 };
    struct page_cursor cursor = {.scope = scope};
    TRY(pager_count(pager, source->catalog, source->query, &cursor, err));
    if (limit >= cursor.total)
        return STATUS_OK;
    source->is_listed = true;
    TRY(place_walk_open(&source->list, source->catalog, limit + 1, err));
    for (uint64_t left = limit; left && page_cursor_has_more(&cursor);) {
        struct wanted_frames wanted = {0, left < FRAMES_AT_A_TIME ? left : FRAMES_AT_A_TIME,
                                       &source->places};
        bytes_clear(&source->places);
        TRY(pager_take(pager, source->catalog, source->query, &cursor, wanted, err));
        size_t count = source->places.size / sizeof(struct frame_place);
        for (size_t i = 0; i < count; i++)
            place_walk_add(&source->list, (const struct frame_place *)source->places.data + i, 0);
        left -= count;
    }
    return STATUS_OK;
}

static enum status open_source(const struct pager *pager, struct stats_extent extent,
                               struct stats_source *source, struct error *err)
{
    struct selection_scope scope;
    TRY(selection_scope_of(source->catalog, source->query, &scope, err));
    if (extent.as_of)
        scope = extent.as_of->scope;
    TRY(trajectory_set_read(source->catalog, source->query, scope.highest_id, &source->set, err));
    return extent.limit == UINT64_MAX ? STATUS_OK
                                      : list_first(pager, scope, extent.limit, source, err);
}

/* A loss shows in the total, unless a copy or a neighbour has taken the lost frame's place. */
static enum status check_whole(const struct stats_source *source, const struct page_cursor *cursor,
                               struct error *err)
{
    const struct frame_query *query = source->query;
    struct match_scan scan = {query, source->unique_bytes};
    if (!cursor || query->dataset)
        return STATUS_OK;
    TRY(match_scan_run(&scan, source->catalog, &source->set, err));
    if (scan.total == cursor->total && (scan.fingerprint == cursor->fingerprint ||
                                        (query->unique == UNIQUE_NONE && query->parts == 1)))
        return STATUS_OK;
    return error_set(err, STATUS_CONFLICT,
                     "a trajectory of this selection has been replaced or deleted since the first "
                     "page; ask without the cursor for the statistics of what is stored");
}

static enum status add_scanned(void *stats, const struct trajectory_set_member *member,
                               const struct column_group *group, uint64_t mask, struct error *err)
{
    (void)member;
    return add_group(stats, group, mask, err);
}

static enum status add_listed(void *stats, const struct trajectory *trajectory,
                              const struct column_group *group, uint64_t mask, struct error *err)
{
    (void)trajectory;
    return add_group(stats, group, mask, err);
}

static enum status add_all(struct frame_stats *stats, struct stats_source *source,
                           struct error *err)
{
    struct match_scan scan = {source->query, source->unique_bytes, add_scanned, stats};
    return source->is_listed
               ? place_walk_run(&source->list, source->query->cancel, add_listed, stats, err)
               : match_scan_run(&scan, source->catalog, &source->set, err);
}

static enum status scan_and_write(struct frame_stats *stats, struct stats_source *source,
                                  struct bytes *out, struct error *err)
{
    TRY(add_all(stats, source, err));
    stats->is_second_scan = true;
    TRY(add_all(stats, source, err));
    write_stats(stats, &(struct bulk_json){.out = out});
    return STATUS_OK;
}

enum status frame_stats_write(const struct pager *pager, struct txn *catalog,
                              const struct frame_query *query, struct stats_extent extent,
                              const struct stats_choice *choice, struct bytes *out,
                              struct error *err)
{
    struct scan_memory memory = pager_scan_memory(pager, query);
    struct window_claim claim = {.bytes = memory.result_bytes + memory.unique_bytes};
    struct stats_source source = {catalog, query, memory.unique_bytes};
    /* A dictionary's offsets have 32 bits. */
    struct frame_stats stats = {
        .most_text_bytes = memory.result_bytes < INT32_MAX ? memory.result_bytes : INT32_MAX};
    enum status status = open_source(pager, extent, &source, err); /* it makes its own claims */
    window_cache_claim(pager->windows, &claim);
    if (status == STATUS_OK)
        status = check_whole(&source, extent.as_of, err);
    if (status == STATUS_OK)
        status = open_stats(&stats, choice, err);
    if (status == STATUS_OK)
        status = scan_and_write(&stats, &source, out, err);
    close_stats(&stats);
    window_cache_release(pager->windows, &claim);
    trajectory_set_close(&source.set);
    place_walk_close(&source.list);
    bytes_close(&source.places);
    return status;
}
