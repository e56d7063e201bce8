/* Turns a frame's JSON metadata into the key=value pairs of extended XYZ. */
#include "store/frames/formats/xyz/xyz_write_keys.h"

#include "store/frames/formats/xyz/xyz_values.h"
#include "store/frames/metadata.h"
#include "store/frames/text/decimal.h"
#include "store/frames/text/frame_writer.h"

#include <ctype.h>

static void put_escaped(struct bytes *out, struct view text)
{
    char *at = bytes_reserve(out, 2 * text.size);
    if (!at)
        return;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            *at++ = '\\';
        *at++ = (char)((unsigned char)text.data[i] < ' ' ? ' ' : text.data[i]);
    }
    out->size = (size_t)(at - out->data);
}

static void put_word(struct bytes *out, const char *prefix, struct view text)
{
    bool is_plain = text.size > 0;
    for (size_t i = 0; i < text.size; i++)
        is_plain &= isalnum((unsigned char)text.data[i]) || memchr("_-+./:@", text.data[i], 7);
    bytes_put_text(out, is_plain ? "" : "\"");
    bytes_put_text(out, prefix);
    put_escaped(out, text);
    bytes_put_text(out, is_plain ? "" : "\"");
}

static void put_json(struct bytes *out, struct view json)
{
    bytes_put_text(out, "\"_JSON ");
    put_escaped(out, json);
    bytes_put_char(out, '"');
}

/* Hexadecimal digits with an a, b or c are neither a number nor a logical, however they start. */
static bool is_hex_id(struct view text)
{
    bool has_letter = false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isxdigit((unsigned char)text.data[i]))
            return false;
        has_letter |= text.data[i] >= 'a' && text.data[i] <= 'c';
    }
    return has_letter;
}

/* Quotes do not keep a reader from taking "123" or "T" for a number or a logical. */
static bool stays_a_string(struct view text)
{
    struct view first = {text.data, 0};
    double number;
    bool truth;
    if (is_hex_id(text))
        return true;
    while (first.size < text.size && isalpha((unsigned char)text.data[first.size]))
        first.size++;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ')
            return false;
    return first.size && !xyz_logical(first, &truth) && !decimal_read_any(first, &number);
}

/* The length of an array whose items are all of one kind, a number or a logical; else 0. */
static size_t flat_length(struct raw_json array, enum raw_json_kind *kind)
{
    struct raw_json item;
    size_t count = 0;
    for (struct view rest = array.text; raw_json_next_item(&rest, &item);
         *kind = item.kind, count++)
        if ((item.kind != RAW_JSON_NUMBER && item.kind != RAW_JSON_BOOL) ||
            (count && item.kind != *kind))
            return 0;
    return count;
}

/* Equal for values of equal shape, and 0 for a ragged array, which makes ASE refuse the file. */
static uint64_t shape_of(struct raw_json value)
{
    struct raw_json item;
    uint64_t count = 0, shape = 1;
    if (value.kind != RAW_JSON_ARRAY)
        return 1;
    for (struct view rest = value.text; raw_json_next_item(&rest, &item); count++) {
        uint64_t earlier = shape;
        shape = shape_of(item);
        if (!shape || (count && shape != earlier))
            return 0;
    }
    return shape * 0x9E3779B185EBCA87 + count;
}

static void put_scalar(struct bytes *out, struct raw_json value)
{
    bool truth;
    bytes_put_view(out, raw_json_bool(value, &truth) ? view_of(truth ? "T" : "F") : value.text);
}

static void put_list(struct bytes *out, struct raw_json array)
{
    struct raw_json item;
    char before = '"';
    for (struct view rest = array.text; raw_json_next_item(&rest, &item); before = ' ') {
        bytes_put_char(out, before);
        put_scalar(out, item);
    }
    bytes_put_char(out, '"');
}

static enum status put_value(struct bytes *out, struct view key, struct raw_json value,
                             struct arena *arena, struct error *err)
{
    struct view text = value.text;
    enum raw_json_kind kind = RAW_JSON_NULL;
    if (value.kind == RAW_JSON_STRING && !raw_json_string(value, arena, &text))
        return error_no_memory(err);
    if (value.kind == RAW_JSON_NUMBER || value.kind == RAW_JSON_BOOL)
        put_scalar(out, value);
    else if (value.kind == RAW_JSON_ARRAY && flat_length(value, &kind) > 1)
        put_list(out, value);
    else if (value.kind == RAW_JSON_STRING ? stays_a_string(text) || view_is_any_case(key, "uid")
                                           : !shape_of(value))
        put_word(out, "", text);
    else
        put_json(out, value.text);
    return STATUS_OK;
}

static bool is_not_finite(struct raw_json value)
{
    return metadata_value_not_finite(value, &(double){0});
}

/* Metadata holds NaN and the infinities as strings. This writes one, or a list of numbers that has
 * some, as numbers again. For any other value it is false, and writes nothing. */
static bool put_not_finite(struct bytes *out, struct raw_json value)
{
    struct raw_json item;
    size_t count = 0, strings = 0;
    if (is_not_finite(value)) {
        bytes_put(out, value.text.data + 1, value.text.size - 2);
        return true;
    }
    if (value.kind != RAW_JSON_ARRAY)
        return false;
    for (struct view rest = value.text; raw_json_next_item(&rest, &item); count++) {
        if (item.kind != RAW_JSON_NUMBER && !is_not_finite(item))
            return false;
        strings += item.kind == RAW_JSON_STRING;
    }
    if (!strings || count < 2)
        return false;
    char before = '"';
    for (struct view rest = value.text; raw_json_next_item(&rest, &item); before = ' ') {
        bytes_put_char(out, before);
        if (!put_not_finite(out, item))
            put_scalar(out, item);
    }
    bytes_put_char(out, '"');
    return true;
}

/* ASE refuses a `virial` that is anything but nine numbers. */
static bool is_odd_virial(struct view key, struct raw_json value)
{
    enum raw_json_kind kind = RAW_JSON_NULL;
    return view_is(key, "virial") && (value.kind != RAW_JSON_ARRAY ||
                                      flat_length(value, &kind) != 9 || kind != RAW_JSON_NUMBER);
}

/* CON's `time` and `timestep` stay as written, so their unit must come along. */
static enum status put_time_unit(struct bytes *out, struct raw_json units, struct arena *arena,
                                 struct error *err)
{
    struct raw_json key, value;
    for (struct view rest = units.text; raw_json_next_member(&rest, &key, &value);)
        if (raw_json_is(key, "time")) {
            bytes_put_text(out, " time_unit=");
            return put_value(out, view_of(""), value, arena, err);
        }
    return STATUS_OK;
}

enum status xyz_write_keys(const struct frame *frame, const struct key_rules *rules,
                           struct arena *scratch, struct bytes *out, struct error *err)
{
    struct raw_json key, value, units = {0};
    struct view name;
    bool has_time = false;
    for (struct view rest = frame->metadata.text; raw_json_next_member(&rest, &key, &value);) {
        if (!raw_json_string(key, scratch, &name))
            return error_no_memory(err);
        enum key_fate fate = frame_writer_key_fate(name, frame, rules);
        has_time |= view_is(name, "time") || view_is(name, "timestep");
        if (fate == FATE_REPLACED) {
            units = view_is(name, "units") ? value : units;
            continue;
        }
        bool renamed = fate == FATE_RENAMED || !name.size || is_odd_virial(name, value);
        bytes_put_char(out, ' ');
        put_word(out, renamed ? RENAMED_PREFIX : "", name);
        bytes_put_char(out, '=');
        bool is_normalized = rules->label_prefix;
        if (!is_normalized || !put_not_finite(out, value))
            TRY(put_value(out, name, value, scratch, err));
    }
    return has_time ? put_time_unit(out, units, scratch, err) : STATUS_OK;
}
