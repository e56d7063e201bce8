/* What the scan, the encoder and the decoder agree on. See docs/internals/group-format.md. */
#pragma once

#include "store/frames/codec/group.h"
#include "store/frames/formats/frame_format.h"

enum { GROUP_VERSION = 1 };

/* The most that a template can hold: the text of a group, after two empty dictionaries. */
enum { GROUP_MAX_TEMPLATE = GROUP_FULL_BYTES + FRAME_MAX_BYTES + 2 };

enum group_method {
    GROUP_COLUMNS, /* the template has the literal text, and the records have the tables */
    GROUP_TEXT,    /* the template has all the text */
};

struct group_header {
    uint8_t version;
    uint8_t format;
    uint8_t method;
    uint8_t frames;
    uint32_t template_bytes;
    uint32_t stored_template_bytes; /* the same as template_bytes if it is not compressed */
};

_Static_assert((int)GROUP_TEXT_PADDING >= (int)ROWS_PADDING, "rows are parsed in place");

/* Part 0 is the header with the template, and part N + 1 is the record of frame N. */
static inline uint64_t group_checksum(struct hash key, size_t part, struct view data)
{
    return hash_64(data, hash_64(hash_view(&key), part));
}
