/* Reads the members of a frame's metadata from its JSON. */
#include "store/frames/metadata.h"

#include <math.h>

bool metadata_not_finite(struct view string, double *number)
{
    if (view_is(string, "NaN"))
        *number = NAN;
    else if (view_is(string, "Infinity"))
        *number = INFINITY;
    else if (view_is(string, "-Infinity"))
        *number = -INFINITY;
    else
        return false;
    return true;
}

bool metadata_value_not_finite(struct raw_json value, double *number)
{
    return value.kind == RAW_JSON_STRING &&
           metadata_not_finite((struct view){value.text.data + 1, value.text.size - 2}, number);
}

static bool add_numbers(struct raw_json value, double *out, size_t room, size_t *count)
{
    struct raw_json item;
    bool truth;
    if (value.kind == RAW_JSON_ARRAY) {
        for (struct view rest = value.text; raw_json_next_item(&rest, &item);)
            if (!add_numbers(item, out, room, count))
                return false;
        return true;
    }
    double special = NAN;
    bool is_special = metadata_value_not_finite(value, &special);
    if (*count < room && raw_json_bool(value, &truth))
        out[*count] = truth;
    else if (*count < room && !raw_json_double(value, &out[*count]))
        out[*count] = special;
    ++*count;
    return value.kind == RAW_JSON_NUMBER || value.kind == RAW_JSON_BOOL || is_special;
}

size_t frame_metadata_numbers(struct raw_json list, double *out, size_t room)
{
    size_t count = 0;
    return list.kind == RAW_JSON_ARRAY && add_numbers(list, out, room, &count) ? count : 0;
}

/* False if memory runs out. */
static bool read_member(struct raw_json key, struct raw_json value, struct arena *arena,
                        struct metadata_member *member)
{
    bool truth;
    *member = (struct metadata_member){.kind = METADATA_NULL};
    if (value.kind == RAW_JSON_NUMBER) {
        member->kind = METADATA_NUMBER;
        if (!raw_json_double(value, &member->number))
            member->number = value.text.data[0] == '-' ? -INFINITY : INFINITY;
    } else if (raw_json_bool(value, &truth)) {
        member->kind = METADATA_BOOL;
        member->number = truth;
    } else if (value.kind == RAW_JSON_STRING) {
        member->kind = METADATA_STRING;
        if (!raw_json_string(value, arena, &member->string))
            return false;
    } else if (value.kind != RAW_JSON_NULL) {
        member->kind = METADATA_COMPOUND;
        member->number = (double)frame_metadata_numbers(value, NULL, 0);
    }
    return raw_json_string(key, arena, &member->name);
}

enum status metadata_members(struct raw_json object, struct arena *arena,
                             struct metadata_member **members, size_t *count, struct error *err)
{
    enum { FIRST_CAPACITY = 16 };
    struct raw_json key, value;
    size_t capacity = FIRST_CAPACITY;
    *count = 0;
    *members = arena_alloc(arena, capacity * sizeof **members);
    for (struct view rest = object.text; *members && raw_json_next_member(&rest, &key, &value);) {
        if (!read_member(key, value, arena, &(*members)[(*count)++]))
            return error_no_memory(err);
        if (*count < capacity)
            continue;
        struct metadata_member *more = arena_alloc(arena, (capacity *= 2) * sizeof *more);
        *members = more ? memcpy(more, *members, *count * sizeof *more) : NULL;
    }
    return *members ? STATUS_OK : error_no_memory(err);
}
