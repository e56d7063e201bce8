/* Writes one column's entry, in the smallest form that keeps every bit. */
#pragma once

#include "store/frames/codec/columns.h"

/* Only the values that are present mean anything. */
struct number_column {
    uint64_t present;
    double values[GROUP_MAX_FRAMES];
};

/* `out` holds the group's entries so far. `column` gives the kind, the name and the count of
 * frames. Nothing is written if no value is present. */
void column_put_numbers(struct bytes *out, struct column column,
                        const struct number_column *numbers);

/* Here `column` gives `present` too, and the strings of the other frames are empty. */
void column_put_strings(struct bytes *out, struct column column, const struct view *strings);
