/* Finds the slots of a parsed line, and fills them from another. A value is plain only if
 * xyz_pairs.c and xyz_values.c can read it in no other way; any other value must repeat. */
#include "store/frames/formats/xyz/xyz_pattern.h"

#include "store/frames/formats/xyz/xyz_values.h"

#include <ctype.h>

enum { LONGEST_LINE = 16 << 10 };

struct xyz_slot {
    struct view before; /* from the slot before, with this one's key and any opening quote */
    enum metadata_kind kind;
    bool is_quoted;
    size_t count; /* of its numbers */
    double *numbers;
    struct xyz_pair *pair;
    struct metadata_member *member; /* NULL for the cell */
};

static bool is_simple_key(struct view key)
{
    for (size_t i = 0; i < key.size; i++)
        if (!isalnum((unsigned char)key.data[i]) && !memchr("_-./", key.data[i], 4))
            return false;
    return true;
}

bool xyz_pattern_suits(const struct xyz_header *header)
{
    const struct xyz_pairs *pairs = &header->pairs;
    size_t size = header->text.size;
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].spelling == XYZ_BARE_KEY || !is_simple_key(pairs->items[i].key))
            return false;
    return pairs->count && !pairs->has_repeats && !pairs->comment.size &&
           header->mark == DIALECT_NONE && size <= LONGEST_LINE;
}

/* As JSON spells them, and one space apart. Each returns the end of the value, or NULL. */
static const char *take_numbers(const struct xyz_slot *slot, const char *at, bool converts)
{
    for (size_t i = 0; at && i < slot->count; i++) {
        const int unusual = STYLE_PLUS | 2 << STYLE_EXPONENT_LETTER_SHIFT;
        union decimal_form form = {0};
        int64_t value;
        if (i && *at++ != ' ')
            return NULL;
        at = decimal_parse(at, &value, &form);
        if (form.digits != 1 || form.style & unusual)
            return NULL;
        if (at && converts)
            decimal_to_doubles(&value, 1, &form, &slot->numbers[i], 1);
    }
    return at;
}

static const char *skip_plain_text(const char *at, const char *end, bool is_quoted)
{
    while (at < end && *at >= (is_quoted ? ' ' : '!') && *at <= '~' && *at != '"' && *at != '\\' &&
           (*at != ';' || is_quoted))
        at++;
    return at;
}

/* Its first item must be neither a number nor a logical. */
static const char *take_string(const struct xyz_slot *slot, const char *at, const char *end)
{
    struct view text = {at, (size_t)(skip_plain_text(at, end, slot->is_quoted) - at)};
    if (!text.size || !isalnum((unsigned char)*at))
        return NULL;
    int first = *at | 0x20;
    bool is_doubtful = first <= '9' || first == 't' || first == 'f' || first == 'n' || first == 'i';
    return is_doubtful && xyz_starts_with_typed(text) ? NULL : at + text.size;
}

static const char *take_value(const struct xyz_slot *slot, const char *at, const char *end,
                              bool converts)
{
    const char *stop;
    double number = 0;
    bool truth = false;
    if (slot->kind == METADATA_STRING) {
        stop = take_string(slot, at, end);
    } else if (slot->kind == METADATA_BOOL) {
        stop = skip_plain_text(at, end, false);
        stop = xyz_logical((struct view){at, (size_t)(stop - at)}, &truth) ? stop : NULL;
        number = truth;
    } else {
        stop = take_numbers(slot, at, converts);
        number = slot->kind == METADATA_NUMBER ? slot->numbers[0] : (double)slot->count;
    }
    if (!stop || stop > end ||
        (slot->is_quoted ? stop == end || *stop != '"' : stop < end && *stop != ' '))
        return NULL;
    slot->pair->value = (struct view){at, (size_t)(stop - at)};
    slot->pair->number_count = converts ? slot->count : 0;
    if (slot->member) {
        slot->member->number = number;
        slot->member->string = slot->kind == METADATA_STRING ? slot->pair->value : (struct view){0};
    }
    return stop;
}

bool xyz_pattern_match(struct xyz_pattern *pattern, struct view line, bool converts)
{
    const char *at = line.data, *end = at + line.size;
    for (size_t i = 0; i < pattern->slot_count; i++) {
        const struct xyz_slot *slot = &pattern->slots[i];
        if ((size_t)(end - at) <= slot->before.size ||
            memcmp(at, slot->before.data, slot->before.size) != 0)
            return false;
        if (!(at = take_value(slot, at + slot->before.size, end, converts)))
            return false;
    }
    pattern->header.text = line;
    return view_equals((struct view){at, (size_t)(end - at)}, pattern->ending);
}

/* These keys' values decide more than their own meaning. */
static bool must_repeat(const struct xyz_pair *pair, const struct xyz_header *header)
{
    return pair != header->lattice && (pair->is_taken || view_is_any_case(pair->key, "lattice") ||
                                       view_is_any_case(pair->key, "properties") ||
                                       view_is_any_case(pair->key, "ipi_comment"));
}

/* Whether the value stands in the line as it is, right after its equals sign. */
static bool is_in_place(const struct xyz_pair *pair, struct view line)
{
    size_t marks = pair->spelling == XYZ_QUOTED ? 2 : 1;
    uintptr_t offset = (uintptr_t)pair->value.data - (uintptr_t)line.data;
    return offset < line.size && offset >= marks && pair->spelling != XYZ_BRACKETED &&
           !memcmp(pair->value.data - marks, "=\"", marks);
}

static enum status add_slot(struct xyz_pattern *pattern, struct xyz_pair *pair,
                            struct metadata_member *member, struct arena *arena, struct error *err)
{
    struct view line = pattern->header.text, value = pair->value;
    if (must_repeat(pair, &pattern->header) || !is_in_place(pair, line))
        return STATUS_OK;
    struct xyz_slot slot = {{pattern->ending.data, (size_t)(value.data - pattern->ending.data)},
                            member ? member->kind : METADATA_COMPOUND,
                            pair->spelling == XYZ_QUOTED};
    slot.count = !member                          ? 9
                 : slot.kind == METADATA_COMPOUND ? (size_t)member->number
                                                  : slot.kind == METADATA_NUMBER;
    if (!(slot.numbers = arena_array(arena, slot.count + 1, sizeof *slot.numbers)))
        return error_no_memory(err);
    /* It is tried on a copy, since a value that is not plain keeps the meaning that it has. */
    slot.pair = &(struct xyz_pair){0};
    if ((slot.kind == METADATA_COMPOUND && (slot.count < 2 || !slot.is_quoted)) ||
        take_value(&slot, value.data, line.data + line.size, false) != value.data + value.size)
        return STATUS_OK;
    slot.pair = pair;
    slot.member = member;
    pair->numbers = slot.numbers;
    pattern->slots[pattern->slot_count++] = slot;
    pattern->ending = view_after(pattern->ending, slot.before.size + value.size);
    return STATUS_OK;
}

enum status xyz_pattern_make(struct xyz_pattern *pattern, struct arena *arena, struct error *err)
{
    const struct xyz_pairs *pairs = &pattern->header.pairs;
    struct raw_json metadata;
    TRY(xyz_columns_shape(&pattern->header.columns, arena, &pattern->shape, err));
    TRY(xyz_metadata(pairs, arena, &metadata, err));
    TRY(metadata_members(metadata, arena, &pattern->members, &pattern->member_count, err));
    if (!(pattern->slots = arena_alloc(arena, pairs->count * sizeof *pattern->slots)))
        return error_no_memory(err);
    pattern->ending = pattern->header.text;
    struct metadata_member *member = pattern->members;
    for (size_t i = 0; i < pairs->count; i++)
        TRY(add_slot(pattern, &pairs->items[i], pairs->items[i].is_taken ? NULL : member++, arena,
                     err));
    return STATUS_OK;
}
