/* Reads XYZ values as numbers, logicals and tensors, and writes a frame's keys as JSON. */
#include "store/frames/formats/xyz/xyz_values.h"

#include "store/frames/text/rows.h"
#include "store/json/bulk_json.h"

#include <math.h>

#define JSON_MARK "_JSON "

struct value_list {
    struct view rest;
    bool started;
    bool tight_comma; /* as in "1,5" */
    bool plain_gap;   /* as in "1 5" */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_separator(char c)
{
    return is_blank(c) || c == ',' || c == '[' || c == ']' || c == '{' || c == '}';
}

static struct view without_json_mark(struct view text)
{
    return view_starts_with(text, view_of(JSON_MARK)) ? view_after(text, strlen(JSON_MARK)) : text;
}

static bool take_item(struct value_list *list, struct view *item)
{
    const char *text = list->rest.data;
    size_t start = 0, size = list->rest.size;
    bool only_blanks = true;
    for (; start < size && is_separator(text[start]); start++)
        only_blanks &= is_blank(text[start]);
    size_t end = start;
    while (end < size && !is_separator(text[end]))
        end++;
    if (start == end)
        return false;
    list->tight_comma |= list->started && start == 1 && text[0] == ',' && is_digit(text[1]);
    list->plain_gap |= list->started && only_blanks;
    list->started = true;
    *item = (struct view){text + start, end - start};
    list->rest = view_after(list->rest, end);
    return true;
}

/* "1,5 2,5" is two numbers, not four. */
static bool has_decimal_commas(const struct value_list *list)
{
    return list->tight_comma && list->plain_gap;
}

bool xyz_logical(struct view token, bool *value)
{
    if (token.size == 1) {
        *value = (token.data[0] | 0x20) == 't';
        return *value || (token.data[0] | 0x20) == 'f';
    }
    *value = view_is_any_case(token, "true");
    return *value || view_is_any_case(token, "false");
}

size_t xyz_numbers(struct view text, double *values, size_t most)
{
    struct value_list list = {without_json_mark(text)};
    size_t count = 0;
    for (struct view item; take_item(&list, &item); count++)
        if (count == most || !decimal_read_any(item, &values[count]))
            return 0;
    return has_decimal_commas(&list) ? 0 : count;
}

bool xyz_all_finite(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

size_t xyz_pair_numbers(const struct xyz_pair *pair, double *values, size_t most)
{
    if (!pair->number_count)
        return xyz_numbers(pair->value, values, most);
    size_t count = pair->number_count <= most ? pair->number_count : 0;
    for (size_t i = 0; i < count; i++)
        values[i] = pair->numbers[i];
    return count;
}

bool xyz_starts_with_typed(struct view text)
{
    struct view item;
    return take_item(&(struct value_list){text}, &item) &&
           (xyz_logical(item, &(bool){0}) || decimal_read_any(item, &(double){0}));
}

size_t xyz_logicals(struct view text, bool *values, size_t most)
{
    struct value_list list = {without_json_mark(text)};
    size_t count = 0;
    for (struct view item; take_item(&list, &item); count++) {
        if (count == most)
            return 0;
        if (view_is(item, "0") || view_is(item, "1"))
            values[count] = view_is(item, "1");
        else if (!xyz_logical(item, &values[count]))
            return 0;
    }
    return count;
}

static bool is_nested(struct view text)
{
    const char *open = memchr(text.data, '[', text.size);
    return open && memchr(open + 1, '[', text.size - (size_t)(open + 1 - text.data));
}

bool xyz_tensor(const struct xyz_pair *pair, double tensor[9])
{
    static const uint8_t VOIGT[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};
    double values[9];
    size_t count = xyz_pair_numbers(pair, values, 9);
    if (count != 6 && count != 9)
        return false;
    bool by_rows =
        (!view_is(pair->key, "stress") && !view_is(pair->key, "virial")) || is_nested(pair->value);
    for (size_t i = 0; i < 9; i++)
        tensor[i] = values[count == 6 ? VOIGT[i] : by_rows ? i : i % 3 * 3 + i / 3];
    return true;
}

/* Whether JSON spells the number the same way. Most are, and need no conversion. */
static bool is_plain_decimal(struct view token)
{
    enum { SURELY_FINITE = 300 };
    size_t start = token.data[0] == '-', at = start;
    while (at < token.size && is_digit(token.data[at]))
        at++;
    if (at == start || at > SURELY_FINITE || (token.data[start] == '0' && at > start + 1))
        return false;
    if (at + 1 < token.size && token.data[at] == '.')
        for (at++; at < token.size && is_digit(token.data[at]);)
            at++;
    return at == token.size;
}

static bool write_number(struct bulk_json *json, struct view item)
{
    int64_t whole;
    double real;
    if (is_plain_decimal(item)) {
        bulk_json_raw(json, NULL, item);
        return true;
    }
    /* Without a point, "12d3" is more likely a hash than a Fortran number. */
    if (!decimal_read_any(item, &real) ||
        (!memchr(item.data, '.', item.size) &&
         (memchr(item.data, 'd', item.size) || memchr(item.data, 'D', item.size))))
        return false;
    if (view_to_i64(view_after(item, item.data[0] == '+'), &whole))
        bulk_json_i64(json, NULL, whole);
    else
        bulk_json_double(json, NULL, real);
    return true;
}

static bool write_logical(struct bulk_json *json, struct view item)
{
    bool truth;
    if (!xyz_logical(item, &truth))
        return false;
    bulk_json_bool(json, NULL, truth);
    return true;
}

/* One item is a scalar. Writes nothing unless `write` takes every item. */
static bool write_list(struct bulk_json *json, struct view text,
                       bool (*write)(struct bulk_json *, struct view))
{
    struct value_list list = {text};
    struct view first, item;
    if (!take_item(&list, &first))
        return false;
    if (!take_item(&list, &item))
        return write(json, first);
    struct bulk_json before = *json;
    size_t size = json->out->size;
    bulk_json_array(json, NULL);
    bool fits = write(json, first) && write(json, item);
    while (fits && take_item(&list, &item))
        fits = write(json, item);
    bulk_json_array_end(json);
    if (fits && !has_decimal_commas(&list))
        return true;
    *json = before;
    json->out->size = size;
    return false;
}

static bool write_json(struct bulk_json *json, struct view text)
{
    struct raw_json span;
    struct error ignored;
    if (raw_json_scan(text, STATUS_BAD_FILE, &span, &ignored) != STATUS_OK)
        return false;
    bulk_json_raw(json, NULL, span.text);
    return true;
}

static bool write_typed(struct bulk_json *json, const struct xyz_pair *pair)
{
    struct view text = pair->value;
    bool bracketed = pair->spelling == XYZ_BRACKETED;
    if (!text.size || (pair->key.size == 3 && view_is_any_case(pair->key, "uid")))
        return false;
    if (view_starts_with(text, view_of(JSON_MARK)))
        return write_json(json, without_json_mark(text));
    if (bracketed && is_nested(text) && write_json(json, text))
        return true;
    if (!bracketed && (memchr(text.data, '[', text.size) || memchr(text.data, '{', text.size)))
        return false;
    return write_list(json, text, write_number) || write_list(json, text, write_logical) ||
           (bracketed && write_json(json, text));
}

struct arena_text {
    struct bytes bytes;
    struct arena *arena;
};

static bool grow_in_arena(struct bytes *bytes, size_t capacity)
{
    char *data = arena_alloc(((struct arena_text *)bytes)->arena, capacity);
    if (!data)
        return false;
    if (bytes->size)
        memcpy(data, bytes->data, bytes->size);
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

enum status xyz_metadata(const struct xyz_pairs *pairs, struct arena *arena,
                         struct raw_json *metadata, struct error *err)
{
    struct arena_text text = {{.grow = grow_in_arena}, arena};
    struct bulk_json json = {.out = &text.bytes};
    bool has_comment = pairs->comment.size > 0;
    bulk_json_object(&json, NULL);
    for (size_t i = 0; i < pairs->count; i++) {
        const struct xyz_pair *pair = &pairs->items[i];
        if (pair->is_taken)
            continue;
        has_comment = has_comment && !view_is(pair->key, "comment");
        bulk_json_key(&json, pair->key);
        if (pair->spelling == XYZ_BARE_KEY)
            bulk_json_bool(&json, NULL, true);
        else if (!write_typed(&json, pair))
            bulk_json_view(&json, NULL, pair->value);
    }
    if (has_comment)
        bulk_json_view(&json, "comment", pairs->comment);
    bulk_json_object_end(&json);
    *metadata = (struct raw_json){RAW_JSON_OBJECT, bytes_view(&text.bytes)};
    return bytes_status(&text.bytes, err);
}
