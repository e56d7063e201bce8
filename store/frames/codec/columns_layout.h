/* The packed form of a group's columns, shared by the code that writes it and that reads it:
 *
 *     u8 frames | entries | u64 structure hash for each frame | 16-byte hash for each frame
 *
 * An entry is a header, the column's name, and its data. Nothing is aligned. */
#pragma once

#include <stdint.h>

struct __attribute__((packed)) column_header {
    uint8_t kind;
    uint8_t packing;
    uint32_t name_size;
    uint32_t data_size;
    uint64_t present;
};

/* "Each frame" includes those without a value, so that any frame's is found without counting. */
enum column_packing {
    PACKING_NONE,     /* of a column that is not stored */
    PACKING_CONSTANT, /* one double, or one string */
    PACKING_U8,       /* a double, then for each frame a whole number to add to it */
    PACKING_U16,
    PACKING_DOUBLES,
    PACKING_STRINGS, /* for each frame the u32 offset of its string's end, then the strings */
};
