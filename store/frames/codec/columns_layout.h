/* The packed form of a group's columns, shared by the code that writes it and that reads it:
 *
 *     u8 frames | entries | u64 structure hash for each frame | 16-byte hash for each frame
 *
 * An entry is a header, a u64 with a bit for each frame that has a value, the column's name, and
 * its data. Nothing is aligned. */
#pragma once

#include <stdint.h>

struct __attribute__((packed)) column_header {
    uint8_t kind;
    uint8_t packing; /* with the flags below */
    uint32_t name_size;
    uint32_t data_size;
};

struct __attribute__((packed)) short_column_header {
    uint8_t kind;
    uint8_t packing;
    uint8_t name_size;
    uint16_t data_size;
};

enum {
    COLUMN_IS_SHORT = 0x80, /* it has the short header */
    COLUMN_IN_ALL = 0x40,   /* every frame has a value, and the u64 is left out */
    COLUMN_IS_REPEAT =
        0x20, /* the data is an earlier column's: a u16 distance back, and a u16 size */
    COLUMN_PACKING_BITS = 0x1F,
};

/* "Each frame" includes those without a value, so that any frame's is found without counting. */
enum column_packing {
    PACKING_NONE,     /* of a column that is not stored */
    PACKING_CONSTANT, /* one double, or one string */
    PACKING_U8,       /* a double, then for each frame a whole number to add to it */
    PACKING_U16,
    PACKING_DOUBLES,
    PACKING_STRINGS,       /* for each frame the u32 offset of its string's end, then the strings */
    PACKING_SHORT_STRINGS, /* for each frame the u8 size of its string, then the strings */
    PACKING_DECIMALS, /* a struct decimals_header, then a code of `width` bytes for each frame */
};

/* A value is (base + (code >> slack_bits)) / 10^decimals. A sum of decimals, such as a mass, lies a
 * few doubles away from that. So the code's low bits, less half their range, are added to the bits
 * of the double. */
struct __attribute__((packed)) decimals_header {
    int64_t base;
    uint8_t decimals;
    uint8_t width;
    uint8_t slack_bits;
};

enum { COLUMN_MAX_DECIMALS = 12 };

static const double COLUMN_SCALES[COLUMN_MAX_DECIMALS + 1] = {1,   1e1, 1e2, 1e3,  1e4,  1e5, 1e6,
                                                              1e7, 1e8, 1e9, 1e10, 1e11, 1e12};
