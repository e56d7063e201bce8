/* A frame's metadata as values of a few kinds, which is how it is searched. */
#pragma once

#include "store/json/raw_json.h"

/* In the order of their columns; see columns.h. */
enum metadata_kind {
    METADATA_NUMBER,
    METADATA_BOOL,
    METADATA_STRING,
    METADATA_COMPOUND,
    METADATA_NULL
};

struct metadata_member {
    struct view name;
    enum metadata_kind kind;
    double number; /* for a list or an object, what frame_metadata_numbers() gives */
    struct view string;
};

/* One for each member of the object, in order. They view it and `arena`. */
enum status metadata_members(struct raw_json object, struct arena *arena,
                             struct metadata_member **members, size_t *count, struct error *err);

/* JSON has no NaN or infinities, so metadata holds the strings "NaN", "Infinity" and "-Infinity".
 * False for any other. */
bool metadata_not_finite(struct view string, double *number);

/* The same for a value of any kind. */
bool metadata_value_not_finite(struct raw_json value, double *number);

/* How many numbers a metadata list has, those of nested lists included; 0 if it holds anything else
 * but booleans. The first `room` of them go to `out`. */
size_t frame_metadata_numbers(struct raw_json list, double *out, size_t room);
