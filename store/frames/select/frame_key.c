/* The table of a selection's keys: how they are spelled, and where their values come from. */
#include "store/frames/select/frame_key.h"

#include "base/number.h"
#include "store/frames/metadata.h"

#include <assert.h>
#include <math.h>

static const struct {
    const char *name;
    enum frame_key_type type;
    enum column_kind column;
} KEYS[] = {
    [KEY_NATOMS] = {"natoms", KEY_IS_COUNT, COLUMN_NATOMS},
    [KEY_FORMULA] = {"formula", KEY_IS_TEXT},
    [KEY_ENERGY] = {"energy", KEY_IS_REAL, COLUMN_ENERGY},
    [KEY_ENERGY_PER_ATOM] = {"energy_per_atom", KEY_IS_REAL, COLUMN_ENERGY},
    [KEY_FMAX] = {"fmax", KEY_IS_REAL, COLUMN_FMAX},
    [KEY_VOLUME] = {"volume", KEY_IS_REAL, COLUMN_VOLUME},
    [KEY_MASS] = {"mass", KEY_IS_REAL, COLUMN_MASS},
    [KEY_PBC] = {"pbc", KEY_IS_TEXT},
    [KEY_FRAME] = {"frame", KEY_IS_COUNT},
    [KEY_TRAJECTORY] = {"trajectory", KEY_IS_TEXT},
    [KEY_HASH] = {"hash", KEY_IS_TEXT},
    [KEY_FORCES] = {"forces", KEY_IS_FLAG, COLUMN_FORCES},
    [KEY_VELOCITIES] = {"velocities", KEY_IS_FLAG, COLUMN_VELOCITIES},
    [KEY_STRESS] = {"stress", KEY_IS_FLAG, COLUMN_STRESS},
    [KEY_NELEMENTS] = {"nelements", KEY_IS_MIXED},
    [KEY_ELEMENT] = {NULL, KEY_IS_COUNT, COLUMN_ELEMENT},
    [KEY_METADATA] = {NULL, KEY_IS_MIXED},
};

const char *frame_key_kind_name(enum frame_key_kind kind)
{
    assert(kind < KEY_ELEMENT);
    return KEYS[kind].name;
}

enum frame_key_type frame_key_type(const struct frame_key *key)
{
    return KEYS[key->kind].type;
}

struct frame_key frame_key_named(struct view spelling)
{
    const struct view prefix = view_of("meta.");
    for (enum frame_key_kind kind = 0; kind < KEY_ELEMENT; kind++)
        if (view_is(spelling, KEYS[kind].name))
            return (struct frame_key){kind, spelling};
    if (element_find(spelling) >= 0)
        return (struct frame_key){KEY_ELEMENT, spelling, spelling};
    return (struct frame_key){
        KEY_METADATA, spelling,
        view_after(spelling, view_starts_with(spelling, prefix) ? prefix.size : 0)};
}

/* `rest` starts at the opening quote, and `word` holds what came before it, such as "meta.". */
static enum status take_quoted(struct view *rest, struct arena *arena, struct view *word,
                               struct error *err)
{
    size_t end = 1;
    while (end < rest->size && rest->data[end] != '"')
        end += rest->data[end] == '\\' ? 2 : 1;
    if (end >= rest->size)
        return error_set(err, STATUS_BAD_REQUEST, "a double quote is not closed");
    char *text = arena_alloc(arena, word->size + end);
    if (!text)
        return error_no_memory(err);
    memcpy(text, word->data, word->size);
    word->data = text;
    for (size_t at = 1; at < end; at++) {
        if (rest->data[at] == '\\' && (rest->data[at + 1] == '"' || rest->data[at + 1] == '\\'))
            at++;
        text[word->size++] = rest->data[at];
    }
    *rest = view_after(*rest, end + 1);
    return STATUS_OK;
}

enum status frame_key_take_word(struct view *rest, const char *stops, struct arena *arena,
                                struct view *word, bool *is_quoted, struct error *err)
{
    size_t size = 0;
    *rest = view_trim(*rest);
    while (size < rest->size && !strchr("\" \t\r\n", rest->data[size]) &&
           !strchr(stops, rest->data[size]))
        size++;
    *word = (struct view){rest->data, size};
    *rest = view_after(*rest, size);
    *is_quoted = view_starts_with(*rest, view_of("\"")) && (!size || word->data[size - 1] == '.');
    if (*is_quoted)
        TRY(take_quoted(rest, arena, word, err));
    *rest = view_trim(*rest);
    return STATUS_OK;
}

static bool is_listed(const struct frame_key *keys, size_t count, struct view spelling)
{
    for (size_t i = 0; i < count; i++)
        if (view_equals(keys[i].spelling, spelling))
            return true;
    return false;
}

enum status frame_key_parse_list(struct view text, struct arena *arena, struct frame_key **keys,
                                 size_t *count, struct error *err)
{
    size_t most = text.size / 2 < KEY_LIST_MOST ? text.size / 2 + 1 : KEY_LIST_MOST;
    if (!(*keys = arena_alloc(arena, most * sizeof **keys)))
        return error_no_memory(err);
    *count = 0;
    for (struct view rest = text, word;; rest = view_after(rest, 1)) {
        bool is_quoted;
        TRY(frame_key_take_word(&rest, ",", arena, &word, &is_quoted, err));
        if (!word.size && !is_quoted)
            return error_set(err, STATUS_BAD_REQUEST, "a name is missing in \"%.*s\"",
                             VIEW_ARGS(text));
        if (rest.size && rest.data[0] != ',')
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"%.*s\" follows the name \"%.*s\"; a name with spaces or commas "
                             "goes in double quotes",
                             VIEW_ARGS(rest), VIEW_ARGS(word));
        if (!is_listed(*keys, *count, word)) {
            if (*count == most)
                return error_set(err, STATUS_BAD_REQUEST, "give at most %d names", KEY_LIST_MOST);
            (*keys)[(*count)++] = frame_key_named(word);
        }
        if (!rest.size)
            return STATUS_OK;
    }
}

void frame_key_add_column(const struct column *column, struct frame_key_values *values)
{
    if (column->kind == COLUMN_NUMBER) {
        values->numbers = column->present;
        column_numbers(column, values->number);
    } else if (column->kind == COLUMN_BOOL) {
        values->bools = column->present;
        for (size_t i = 0; i < column->frames; i++)
            if (column_has(column, i))
                values->number[i] = column_number(column, i);
    } else if (column->kind == COLUMN_STRING) {
        values->texts = column->present;
        values->strings = *column;
    } else if (column->kind == COLUMN_COMPOUND) {
        values->others = column->present;
    }
}

static void load_metadata(struct view name, const struct columns *columns,
                          struct frame_key_values *values)
{
    struct column column;
    for (struct view rest = columns->entries; columns_next(columns, &rest, &column);)
        if (column.kind >= COLUMN_NUMBER && view_equals(column.name, name))
            frame_key_add_column(&column, values);
}

/* For the frames that have no value yet. */
static void count_elements(const struct columns *columns, struct frame_key_values *values)
{
    uint64_t lacking =
        columns_all(columns) & ~(values->numbers | values->bools | values->texts | values->others);
    struct column column;
    values->numbers |= lacking;
    for (uint64_t mask = lacking; mask; mask &= mask - 1)
        values->number[__builtin_ctzll(mask)] = 0;
    for (struct view rest = columns->entries;
         columns_next(columns, &rest, &column) && column.kind <= COLUMN_ELEMENT;)
        if (column.kind == COLUMN_ELEMENT)
            for (uint64_t mask = lacking & column.present; mask; mask &= mask - 1)
                values->number[__builtin_ctzll(mask)]++;
}

static void divide_by_atoms(const struct columns *columns, struct frame_key_values *values)
{
    double atoms[GROUP_MAX_FRAMES];
    struct column column = columns_find(columns, COLUMN_NATOMS, (struct view){0});
    column_numbers(&column, atoms);
    for (size_t i = 0; i < columns->frames; i++)
        if (atoms[i] > 0)
            values->number[i] /= atoms[i];
        else
            values->numbers &= ~((uint64_t)1 << i);
}

static void load_column(const struct frame_key *key, const struct columns *columns,
                        struct frame_key_values *values)
{
    struct column column = columns_find(columns, KEYS[key->kind].column, key->name);
    if (frame_key_type(key) == KEY_IS_FLAG) {
        values->others = column.present;
        return;
    }
    values->numbers = column.present;
    column_numbers(&column, values->number);
    if (key->kind == KEY_ENERGY_PER_ATOM)
        divide_by_atoms(columns, values);
    if (key->kind != KEY_ELEMENT)
        return;
    values->numbers = columns_all(columns);
    for (uint64_t absent = values->numbers & ~column.present; absent; absent &= absent - 1)
        values->number[__builtin_ctzll(absent)] = 0;
}

void frame_key_load(const struct frame_key *key, const struct column_group *group,
                    struct frame_key_values *values)
{
    const struct columns *columns = &group->columns;
    values->numbers = values->bools = values->texts = values->others = 0;
    if (key->kind == KEY_METADATA) {
        load_metadata(key->name, columns, values);
    } else if (key->kind == KEY_NELEMENTS) {
        load_metadata(view_of(KEYS[KEY_NELEMENTS].name), columns, values);
        count_elements(columns, values);
    } else if (frame_key_type(key) == KEY_IS_TEXT) {
        values->texts = columns_all(columns);
    } else if (key->kind == KEY_FRAME) {
        values->numbers = columns_all(columns);
        for (size_t i = 0; i < columns->frames; i++)
            values->number[i] = (double)(group->first_frame + i);
    } else {
        load_column(key, columns, values);
    }
}

void frame_key_take_not_finite(const struct frame_key *key, uint64_t mask,
                               struct frame_key_values *values)
{
    for (mask &= frame_key_type(key) == KEY_IS_MIXED ? values->texts : 0; mask; mask &= mask - 1) {
        size_t frame = __builtin_ctzll(mask);
        if (metadata_not_finite(column_string(&values->strings, frame), &values->number[frame])) {
            values->numbers |= mask & -mask;
            values->texts &= ~(mask & -mask);
        }
    }
}

static const char *formula_of(const struct columns *columns, size_t frame,
                              char buffer[FORMULA_SIZE])
{
    struct composition composition = {0};
    struct column column;
    for (struct view rest = columns->entries;
         columns_next(columns, &rest, &column) && column.kind <= COLUMN_ELEMENT;)
        if (column.kind == COLUMN_ELEMENT && column_has(&column, frame))
            composition_add(&composition, element_find(column.name),
                            (uint64_t)column_number(&column, frame));
    return composition_formula(&composition, buffer);
}

struct view frame_key_text(const struct frame_key *key, const struct column_group *group,
                           const struct frame_key_values *values, size_t frame,
                           char buffer[FORMULA_SIZE])
{
    switch (key->kind) {
    case KEY_FORMULA:
        return view_of(formula_of(&group->columns, frame, buffer));
    case KEY_TRAJECTORY:
        return group->trajectory;
    case KEY_HASH:
        hash_to_hex(columns_hash(&group->columns, frame), buffer);
        return view_of(buffer);
    case KEY_PBC: {
        struct column column = columns_find(&group->columns, COLUMN_PBC, (struct view){0});
        unsigned axes = (unsigned)column_number(&column, frame);
        for (size_t axis = 0; axis < 3; axis++)
            buffer[axis] = axes >> axis & 1 ? 'T' : 'F';
        return (struct view){buffer, 3};
    }
    default:
        return column_string(&values->strings, frame);
    }
}

static bool refuse_to_grow(struct bytes *bytes, size_t capacity)
{
    (void)bytes, (void)capacity;
    return false;
}

static struct view spell_number(double number, char buffer[FORMULA_SIZE])
{
    struct bytes out = {buffer, .capacity = FORMULA_SIZE, .grow = refuse_to_grow};
    if (!isfinite(number))
        return view_of(isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    if (fabs(number) <= 0x1p53 && number == trunc(number))
        number_put_i64(&out, (int64_t)number);
    else
        number_put_double(&out, number);
    return bytes_view(&out);
}

struct view frame_key_spell(const struct frame_key *key, const struct column_group *group,
                            const struct frame_key_values *values, size_t frame,
                            char buffer[FORMULA_SIZE])
{
    if (values->texts >> frame & 1)
        return frame_key_text(key, group, values, frame, buffer);
    if (values->numbers >> frame & 1)
        return spell_number(values->number[frame], buffer);
    bool truth =
        values->bools >> frame & 1 ? values->number[frame] > 0 : values->others >> frame & 1;
    return view_of(truth ? "true" : "false");
}
