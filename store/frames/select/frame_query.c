/* The table of a selection's parameters, with a parser for each. */
#include "store/frames/select/frame_query.h"

#include "base/number.h"

typedef enum status parse_fn(struct frame_query *query, struct view text, struct arena *arena,
                             struct error *err);

static enum status refuse(struct view text, const char *wanted, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST, "give %s, not \"%.*s\"", wanted, VIEW_ARGS(text));
}

static enum status parse_slice(struct frame_query *query, struct view text, struct arena *arena,
                               struct error *err)
{
    (void)arena;
    int64_t index;
    if (!slice_parse_index(text, &index))
        return slice_parse(text, &query->slice, err);
    int64_t frames = query->trajectory ? (int64_t)query->trajectory->frames : 0;
    if (query->dataset)
        frames = (int64_t)query->dataset->frames;
    if (index < 0)
        index += frames;
    if (index < 0 || index >= frames)
        return refuse(text, "start:stop:step, or the index of a frame that exists", err);
    query->slice = (struct slice){index, index + 1, 1};
    return STATUS_OK;
}

static enum status parse_where(struct frame_query *query, struct view text, struct arena *arena,
                               struct error *err)
{
    return where_add(&query->where, text, arena, err);
}

static enum status parse_only(struct frame_query *query, struct view text, struct arena *arena,
                              struct error *err)
{
    (void)arena;
    query->has_only = true;
    for (struct view symbol; view_split(&text, ',', &symbol);) {
        int number = element_find(view_trim(symbol));
        if (number < 0)
            return refuse(symbol, "element symbols with commas between, such as C,H,Cu", err);
        query->only[number] = true;
    }
    return STATUS_OK;
}

static enum status parse_unique(struct frame_query *query, struct view text, struct arena *arena,
                                struct error *err)
{
    (void)arena;
    if (view_is_any_case(text, "true") || view_is(text, "1"))
        query->unique = UNIQUE_HASH;
    else if (view_is(text, "structure"))
        query->unique = UNIQUE_STRUCTURE;
    else if (!view_is_any_case(text, "false") && !view_is(text, "0"))
        return refuse(text, "true, structure or false", err);
    return STATUS_OK;
}

static enum status parse_unique_by(struct frame_query *query, struct view text, struct arena *arena,
                                   struct error *err)
{
    return frame_key_parse_list(text, arena, &query->unique_keys, &query->unique_key_count, err);
}

static enum status parse_keep(struct frame_query *query, struct view text, struct arena *arena,
                              struct error *err)
{
    (void)arena;
    query->has_keep = true;
    query->keeps_latest = view_is(text, "latest");
    return query->keeps_latest || view_is(text, "earliest")
               ? STATUS_OK
               : refuse(text, "earliest or latest", err);
}

static bool parse_bound(struct view text, double fallback, double *bound)
{
    *bound = fallback;
    text = view_trim(text);
    return !text.size || (number_parse_double(text, bound) && *bound >= 0 && *bound <= 1);
}

static enum status parse_split(struct frame_query *query, struct view text, struct arena *arena,
                               struct error *err)
{
    (void)arena;
    struct view rest = text, from;
    query->has_split = true;
    view_split(&rest, ':', &from);
    if (!rest.data || !parse_bound(from, 0, &query->split_from) ||
        !parse_bound(rest, 1, &query->split_to) || query->split_from > query->split_to)
        return refuse(text, "a share FROM:TO between 0 and 1, such as 0:0.9 or 0.9:1", err);
    return STATUS_OK;
}

static enum status parse_one_key(struct view text, struct arena *arena, struct frame_key *key,
                                 struct error *err)
{
    struct frame_key *keys;
    size_t count;
    TRY(frame_key_parse_list(text, arena, &keys, &count, err));
    if (count != 1)
        return refuse(text, "one key", err);
    *key = keys[0];
    return frame_key_type(key) == KEY_IS_FLAG
               ? refuse(text, "a key that has one value, such as fmax", err)
               : STATUS_OK;
}

static enum status parse_split_by(struct frame_query *query, struct view text, struct arena *arena,
                                  struct error *err)
{
    query->has_split_key = !view_is(text, "structure");
    return parse_one_key(text, arena, &query->split_key, err);
}

static enum status parse_part(struct frame_query *query, struct view text, struct arena *arena,
                              struct error *err)
{
    (void)arena;
    struct view rest = text, part;
    view_split(&rest, '/', &part);
    if (!view_to_u64(part, &query->part) || !view_to_u64(rest, &query->parts) ||
        query->part >= query->parts)
        return refuse(text, "INDEX/COUNT, counting from 0, such as 0/4 to 3/4", err);
    return STATUS_OK;
}

static enum status set_ordering(struct frame_query *query, enum ordering ordering,
                                struct error *err)
{
    if (query->ordering != ORDER_BY_NAME)
        return error_set(err, STATUS_BAD_REQUEST, "give either sort or shuffle, not both");
    query->ordering = ordering;
    return STATUS_OK;
}

static enum status parse_sort(struct frame_query *query, struct view text, struct arena *arena,
                              struct error *err)
{
    text = view_trim(text);
    query->descending = view_starts_with(text, view_of("-"));
    text = view_after(text, query->descending || view_starts_with(text, view_of("+")));
    TRY(parse_one_key(text, arena, &query->sort_key, err));
    return set_ordering(query, ORDER_BY_KEY, err);
}

static enum status parse_shuffle(struct frame_query *query, struct view text, struct arena *arena,
                                 struct error *err)
{
    (void)arena;
    int64_t negative;
    if (view_to_i64(text, &negative))
        query->seed = (uint64_t)negative;
    else if (!view_to_u64(text, &query->seed))
        return refuse(text, "a seed, which is a whole number of at most 64 bits", err);
    return set_ordering(query, ORDER_SHUFFLED, err);
}

static const struct {
    const char *name;
    parse_fn *parse;
} STEPS[] = {
    {"slice", parse_slice},   {"where", parse_where},         {"only", parse_only},
    {"unique", parse_unique}, {"unique_by", parse_unique_by}, {"keep", parse_keep},
    {"split", parse_split},   {"split_by", parse_split_by},   {"part", parse_part},
    {"sort", parse_sort},     {"shuffle", parse_shuffle},
};

void frame_query_begin(struct frame_query *query, const struct trajectory *trajectory)
{
    *query = (struct frame_query){trajectory, .slice = {0, INT64_MAX, 1}, .parts = 1};
    if (trajectory)
        query->identity = hash_of(trajectory->name);
}

void frame_query_begin_dataset(struct frame_query *query, const struct dataset *dataset)
{
    frame_query_begin(query, NULL);
    query->dataset = dataset;
    query->identity = hash_join(hash_of(view_of("dataset")), hash_of(dataset->name));
}

bool frame_query_reads_columns(const struct frame_query *query)
{
    return query->where.first || query->has_only || query->unique != UNIQUE_NONE ||
           query->has_split || query->ordering == ORDER_BY_KEY;
}

/* A sum, since a client may send the parameters in another order. */
static void add_to_identity(struct hash *identity, const char *name, struct view value)
{
    struct hash hash = hash_join(hash_of(view_of(name)), hash_of(value));
    for (size_t at = 0; at < sizeof hash.bytes; at += 8)
        big_endian_store(
            identity->bytes + at,
            big_endian_load(identity->bytes + at, 8) + big_endian_load(hash.bytes + at, 8), 8);
}

enum status frame_query_set(struct frame_query *query, const char *name, struct view value,
                            struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        if (strcmp(name, STEPS[i].name))
            continue;
        add_to_identity(&query->identity, name, value);
        if (STEPS[i].parse(query, value, arena, err) != STATUS_OK)
            return STEPS[i].parse == parse_where ? error_status(err)
                                                 : error_context(err, "%s", name);
    }
    return STATUS_OK;
}

static unsigned kinds_for(const struct where_term *term)
{
    if (!term->outcomes)
        return KINDS_METADATA;
    return where_term_orders(term) && !term->is_number ? 1 << COLUMN_STRING : KINDS_SCALAR;
}

static enum status check_glob(const struct where_term *term, struct key_catalog *key_catalog,
                              struct txn *catalog, struct error *err)
{
    struct key_catalog_entry entry;
    const struct frame_key *key = &term->key;
    enum status status = STATUS_NOT_FOUND;
    if (frame_key_type(key) == KEY_IS_TEXT)
        return STATUS_OK;
    if (key->kind == KEY_METADATA)
        status = key_catalog_find(key_catalog, catalog, key->name, 1 << COLUMN_STRING, &entry, err);
    if (status == STATUS_NOT_FOUND)
        status =
            key_catalog_find(key_catalog, catalog, term->whole.name, KINDS_METADATA, &entry, err);
    if (status != STATUS_NOT_FOUND)
        return status;
    TRY(key_catalog_check(key_catalog, catalog, key, KINDS_SCALAR, err));
    return error_set(err, STATUS_BAD_REQUEST, "\"%.*s\" holds no text for a glob to match",
                     VIEW_ARGS(key->spelling));
}

static enum status check_unique(const struct frame_query *query, struct key_catalog *key_catalog,
                                struct txn *catalog, struct error *err)
{
    if (query->unique_key_count && query->unique != UNIQUE_STRUCTURE)
        return error_set(err, STATUS_BAD_REQUEST, "unique_by needs unique=structure");
    if (query->has_keep && query->unique == UNIQUE_NONE)
        return error_set(err, STATUS_BAD_REQUEST, "keep needs unique=true or unique=structure");
    for (size_t i = 0; i < query->unique_key_count; i++)
        if (key_catalog_check(key_catalog, catalog, &query->unique_keys[i], KINDS_SCALAR, err))
            return error_context(err, "unique_by");
    return STATUS_OK;
}

enum status frame_query_check(const struct frame_query *query, struct key_catalog *key_catalog,
                              struct txn *catalog, struct error *err)
{
    struct key_catalog within = key_catalog_within(key_catalog, query->dataset);
    key_catalog = &within;
    if (query->split_key.spelling.data && !query->has_split)
        return error_set(err, STATUS_BAD_REQUEST, "split_by needs a split, such as split=0:0.9");
    for (const struct where_term *term = query->where.first; term; term = term->next)
        if (term->is_glob
                ? check_glob(term, key_catalog, catalog, err)
                : key_catalog_check(key_catalog, catalog, &term->key, kinds_for(term), err))
            return where_blame(term, err);
    TRY(check_unique(query, key_catalog, catalog, err));
    if (query->has_split_key &&
        key_catalog_check(key_catalog, catalog, &query->split_key, KINDS_SCALAR, err))
        return error_context(err, "split_by");
    if (query->ordering == ORDER_BY_KEY &&
        key_catalog_check(key_catalog, catalog, &query->sort_key, KINDS_SCALAR, err))
        return error_context(err, "sort");
    return STATUS_OK;
}
