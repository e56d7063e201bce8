/* The table of a batch's standard arrays, and the choice of arrays for a request. */
#include "store/frames/select/array_fields.h"

#include <stdlib.h>

enum presence { ALWAYS = COLUMN_ELEMENT, WHEN_NAMED };

static const struct standard_field {
    const char *name;
    const char *dtype; /* NULL is F64 or F32, as asked */
    bool per_atom;
    uint64_t dims[2];
    enum array_field_kind kind;
    unsigned presence; /* or the kind of column that some frame must have */
} STANDARD[] = {
    {"ptr", "I64", false, {0}, FIELD_PTR, ALWAYS},
    {"frame", "I64", false, {0}, FIELD_FRAME, ALWAYS},
    {"trajectory", "I32", false, {0}, FIELD_TRAJECTORY, ALWAYS},
    {"natoms", "I64", false, {0}, FIELD_NATOMS, WHEN_NAMED},
    {"energy", "F64", false, {0}, FIELD_ENERGY, COLUMN_ENERGY},
    {"cell", NULL, false, {3, 3}, FIELD_CELL, ALWAYS},
    {"stress", NULL, false, {3, 3}, FIELD_STRESS, COLUMN_STRESS},
    {"pbc", "BOOL", false, {3}, FIELD_PBC, ALWAYS},
    {"positions", NULL, true, {3}, FIELD_POSITIONS, ALWAYS},
    {"forces", NULL, true, {3}, FIELD_FORCES, COLUMN_FORCES},
    {"velocities", NULL, true, {3}, FIELD_VELOCITIES, COLUMN_VELOCITIES},
    {"numbers", "I32", true, {0}, FIELD_NUMBERS, ALWAYS},
    {"fixed", "BOOL", true, {3}, FIELD_FIXED, ALWAYS},
    {"atom_ids", "U64", true, {0}, FIELD_ATOM_IDS, WHEN_NAMED},
};

size_t array_field_lead_bytes(const struct array_field *field)
{
    return field->kind == FIELD_PTR ? sizeof(int64_t) : 0;
}

size_t array_field_row_bytes(const struct array_field *field)
{
    return field->dtype->bits / 8 * (field->dims[0] ? field->dims[0] : 1) *
           (field->dims[1] ? field->dims[1] : 1);
}

enum status array_field_parse_dtype(const char *text, bool *narrow, struct error *err)
{
    static const char *const NAMES[][2] = {
        {"F64", "F32"}, {"float64", "float32"}, {"fp64", "fp32"}, {"double", "single"}};
    for (size_t i = 0; i < 2 * COUNT_OF(NAMES); i++)
        if (view_is_any_case(view_of(text), NAMES[i / 2][i % 2])) {
            *narrow = i % 2;
            return STATUS_OK;
        }
    return error_set(err, STATUS_BAD_REQUEST, "dtype must be F64 or F32 for frames, not \"%.100s\"",
                     text);
}

static struct array_field standard_field(const struct standard_field *row, bool narrow)
{
    const char *dtype = row->dtype ? row->dtype : narrow ? "F32" : "F64";
    return (struct array_field){view_of(row->name),
                                dtype_named(view_of(dtype)),
                                row->per_atom,
                                {row->dims[0], row->dims[1]},
                                row->kind};
}

static enum status refuse_text(struct view name, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST,
                     "\"%.*s\" does not hold numbers, so it cannot be an array; read it as JSON",
                     VIEW_ARGS(name));
}

static enum status make_category(struct array_field *field, struct error *err)
{
    if (view_is(field->name, "trajectories") || view_is(field->name, "trajectory_versions") ||
        view_is(field->name, "atom_columns"))
        return error_set(err, STATUS_BAD_REQUEST,
                         "a batch keeps the name %.*s for itself; put meta. before it",
                         VIEW_ARGS(field->name));
    field->kind = FIELD_CATEGORY;
    field->dtype = dtype_named(view_of("I32"));
    return STATUS_OK;
}

static enum status refuse_unknown(struct key_catalog *key_catalog, struct txn *catalog,
                                  struct view name, unsigned kinds, struct error *err)
{
    struct key_catalog_entry entry;
    const char *names[COUNT_OF(STANDARD)];
    enum status status = key_catalog_find(key_catalog, catalog, name, kinds, &entry, err);
    if (status != STATUS_NOT_FOUND)
        return status == STATUS_OK ? refuse_text(name, err) : status;
    for (size_t i = 0; i < COUNT_OF(STANDARD); i++)
        names[i] = STANDARD[i].name;
    return key_catalog_refuse(key_catalog, catalog, name, kinds, names, COUNT_OF(names), err);
}

/* A name that never has numbers. */
static enum status resolve_text(struct array_field *field, struct key_catalog *key_catalog,
                                struct txn *catalog, unsigned kinds, struct error *err)
{
    struct key_catalog_entry entry;
    struct view name = field->key.name;
    enum status status =
        key_catalog_find(key_catalog, catalog, name, kinds & 1U << COLUMN_STRING, &entry, err);
    if (status == STATUS_NOT_FOUND)
        return refuse_unknown(key_catalog, catalog, name, kinds, err);
    return status == STATUS_OK ? make_category(field, err) : status;
}

/* The name of a metadata key's or a per-atom array's columns, and the kinds that it may mean. */
static struct view column_name_of(const struct frame_key *key, unsigned *kinds)
{
    const struct view prefix = view_of("arrays.");
    if (view_starts_with(key->spelling, prefix)) {
        *kinds = KINDS_PER_ATOM;
        return view_after(key->name, prefix.size);
    }
    *kinds = KINDS_METADATA | (key->name.size == key->spelling.size ? KINDS_PER_ATOM : 0);
    return key->name;
}

/* A name may mean one thing in some frames, and another in others. Each form is a set of kinds. */
enum {
    FORM_VALUE = KINDS_SCALAR,
    FORM_LIST = 1 << COLUMN_COMPOUND,
    FORM_ARRAY = 1 << COLUMN_ARRAY,
    FORM_TEXT_ARRAY = 1 << COLUMN_TEXT_ARRAY,
};

static void survey_name(struct array_name_use *use, const struct frame_key *key,
                        const struct columns *columns, size_t frame)
{
    unsigned kinds, forms = 0;
    struct view name = column_name_of(key, &kinds);
    struct column column;
    for (struct view rest = columns->entries; columns_next(columns, &rest, &column);) {
        if (!(kinds >> column.kind & 1) || !column_has(&column, frame) ||
            !view_equals(column.name, name))
            continue;
        if (column.kind == COLUMN_STRING) {
            forms |= FORM_VALUE | FORM_LIST; /* such as "None", which is NaN in either */
        } else if (FORM_VALUE >> column.kind & 1) {
            forms |= FORM_VALUE;
        } else if (column.kind == COLUMN_COMPOUND) {
            uint64_t width = (uint64_t)column_number(&column, frame);
            forms |= width ? FORM_LIST : 0;
            use->list_width = use->list_width ? use->list_width : width;
        } else {
            forms |= 1U << column.kind;
            if (column.kind == COLUMN_ARRAY && !use->array_width)
                use->array_width = (uint64_t)column_number(&column, frame);
        }
    }
    use->forms |= forms;
    use->lacked |= forms ? ~forms : 0;
}

void array_fields_survey(struct array_field_survey *survey, const struct array_field_choice *choice,
                         const struct columns *columns, size_t frame)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->names[i].kind == KEY_METADATA)
            survey_name(&survey->uses[i], &choice->names[i], columns, frame);
}

static enum status refuse_mixed(struct view name, unsigned forms, struct error *err)
{
    if (forms & FORM_TEXT_ARRAY && !(forms & KINDS_METADATA))
        return refuse_text(name, err);
    if (forms & KINDS_PER_ATOM)
        return error_set(err, STATUS_CONFLICT,
                         "\"%.*s\" is a per-atom column in some of these frames, and a key in "
                         "others; put arrays. or meta. before it",
                         VIEW_ARGS(name));
    return error_set(err, STATUS_CONFLICT,
                     "\"%.*s\" is a list in some of these frames, and a single value in others, so "
                     "it makes no array; read each frame as JSON",
                     VIEW_ARGS(name));
}

static enum status take_shape(struct array_field *field, struct key_catalog_entry entry,
                              struct error *err)
{
    if (KINDS_NUMERIC >> entry.kind & 1)
        return STATUS_OK;
    field->per_atom = entry.kind == COLUMN_ARRAY;
    field->dims[0] = entry.width > 1 || !field->per_atom ? entry.width : 0;
    field->kind = field->per_atom ? FIELD_ATOM_ARRAY : FIELD_LIST;
    return entry.width ? STATUS_OK : refuse_text(field->key.name, err);
}

/* A per-atom array or a metadata key. It has the shape of some stored frame's, so that it is the
 * same in a batch whose frames all lack it. If this batch's have it in another form, that wins. */
static enum status resolve_stored(struct array_field *field, const struct array_name_use *use,
                                  struct key_catalog *key_catalog, struct txn *catalog,
                                  struct error *err)
{
    const unsigned texts = 1U << COLUMN_STRING | 1U << COLUMN_TEXT_ARRAY;
    unsigned kinds, shared = use->forms & ~use->lacked;
    struct key_catalog_entry entry;
    struct view name = field->key.name = column_name_of(&field->key, &kinds);
    if (use->forms && !shared)
        return refuse_mixed(name, use->forms, err);
    enum status status = key_catalog_find(key_catalog, catalog, name, kinds & ~texts, &entry, err);
    if (status == STATUS_OK && shared && !(shared >> entry.kind & 1)) {
        if (shared & FORM_ARRAY)
            return take_shape(field, (struct key_catalog_entry){COLUMN_ARRAY, use->array_width},
                              err);
        if (shared & FORM_LIST && use->list_width)
            return take_shape(field, (struct key_catalog_entry){COLUMN_COMPOUND, use->list_width},
                              err);
        if (!(shared & FORM_VALUE))
            return refuse_text(name, err);
        status = key_catalog_find(key_catalog, catalog, name, shared & ~texts, &entry, err);
    }
    if (status == STATUS_NOT_FOUND)
        return resolve_text(field, key_catalog, catalog, shared ? shared : kinds, err);
    return status == STATUS_OK ? take_shape(field, entry, err) : status;
}

static enum status resolve(const struct frame_key *key, const struct array_name_use *use,
                           bool narrow, struct key_catalog *key_catalog, struct txn *catalog,
                           struct array_field *field, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(STANDARD); i++)
        if (view_is(key->spelling, STANDARD[i].name)) {
            *field = standard_field(&STANDARD[i], narrow);
            return STATUS_OK;
        }
    if (view_is(key->spelling, "__metadata__"))
        return error_set(err, STATUS_BAD_REQUEST,
                         "safetensors keeps the name __metadata__ for itself; put meta. before it");
    const char *dtype = frame_key_type(key) == KEY_IS_COUNT ? "I64" : "F64";
    *field =
        (struct array_field){key->spelling, dtype_named(view_of(dtype)), .kind = FIELD_KEY, *key};
    if (frame_key_type(key) == KEY_IS_TEXT)
        return make_category(field, err);
    return key->kind == KEY_METADATA ? resolve_stored(field, use, key_catalog, catalog, err)
                                     : STATUS_OK;
}

/* Wider dtypes go first, which keeps every array aligned. */
static int compare_fields(const void *left, const void *right)
{
    const struct array_field *a = left, *b = right;
    int order = (int)b->dtype->bits - (int)a->dtype->bits;
    return order ? order : view_compare(a->name, b->name);
}

enum status array_fields_resolve(const struct array_field_choice *choice,
                                 const struct array_field_survey *survey,
                                 struct key_catalog *key_catalog, struct txn *catalog,
                                 struct arena *arena, struct array_field **fields, size_t *count,
                                 struct error *err)
{
    struct array_field *out = *fields =
        arena_alloc(arena, (choice->count + COUNT_OF(STANDARD)) * sizeof *out);
    if (!out)
        return error_no_memory(err);
    for (size_t i = 0; i < (choice->count ? 1 : COUNT_OF(STANDARD)); i++)
        if ((survey->present | 1U << ALWAYS) >> STANDARD[i].presence & 1)
            *out++ = standard_field(&STANDARD[i], choice->narrow);
    for (size_t i = 0; i < choice->count; i++)
        if (!view_is(choice->names[i].spelling, STANDARD[0].name) &&
            resolve(&choice->names[i], &survey->uses[i], choice->narrow, key_catalog, catalog,
                    out++, err))
            return error_context(err, "fields");
    *count = (size_t)(out - *fields);
    qsort(*fields, *count, sizeof **fields, compare_fields);
    return STATUS_OK;
}
