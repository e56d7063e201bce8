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
    GROUP_JOINED,  /* the first record is an index with the literal text; the others have rows */
};

/* With GROUP_JOINED, each record of rows is for up to 2^shift frames. */
enum { GROUP_METHOD_BITS = 4, GROUP_MAX_SHIFT = 6 };

/* The lists that start the index, each with a number for each frame. */
enum index_list { INDEX_TEXT_BYTES, INDEX_ROWS, INDEX_BYTES_AFTER_ROWS, INDEX_LISTS };

struct group_header {
    uint8_t version;
    uint8_t format;
    uint8_t method; /* and the shift, above GROUP_METHOD_BITS */
    uint8_t frames;
    uint32_t template_bytes;
    uint32_t stored_template_bytes; /* the same as template_bytes if it is not compressed */
};

_Static_assert((int)GROUP_TEXT_PADDING >= (int)ROWS_PADDING, "rows are parsed in place");

static inline enum group_method group_method_of(const struct group_header *header)
{
    return header->method & ((1 << GROUP_METHOD_BITS) - 1);
}

static inline unsigned group_shift_of(const struct group_header *header)
{
    return header->method >> GROUP_METHOD_BITS;
}

static inline size_t group_record_count(const struct group_header *header)
{
    if (group_method_of(header) != GROUP_JOINED || !header->frames)
        return header->frames;
    return 2 + ((header->frames - 1U) >> group_shift_of(header));
}

/* Part 0 is the header with the template, and part N + 1 is record N. */
static inline uint64_t group_checksum(struct hash key, size_t part, struct view data)
{
    return hash_64(data, hash_64(hash_view(&key), part));
}
