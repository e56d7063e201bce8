/* The table of the compressions that a file of frames may come in. To add one, write its row in a
 * file of its own, as decode_gzip.c does, and list it here and in compression.c. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* The compressed side of a stream, which lasts from one call of `decode` to the next. */
struct compressed_input {
    struct view rest; /* read from the file, but not yet used */
    uint64_t end;     /* the offset in the file of the first byte after `rest` */
    bool in_member;   /* the data may not end here */
};

/* How much of the file has been used. */
static inline uint64_t compressed_input_offset(const struct compressed_input *input)
{
    return input->end - input->rest.size;
}

/* Skips the zeros with which tapes and archives pad a file after a member. False if that leaves
 * nothing to decode. */
static inline bool compressed_input_skip_padding(struct compressed_input *input)
{
    while (!input->in_member && input->rest.size && !input->rest.data[0])
        input->rest = view_after(input->rest, 1);
    return input->in_member || input->rest.size;
}

struct compression {
    const char *name;
    const char *suffixes[2]; /* in lower case; an unused one is NULL */
    bool (*has_magic)(struct view start);

    void *(*open)(void); /* a decoder, or NULL if memory runs out */
    void (*close)(void *decoder);
    /* Uses some input and makes at most `*size` bytes, and says in `*size` how many it made.
     * Members may follow one another. It is also called with no input, until it makes nothing.
     * Damage is STATUS_BAD_FILE. */
    enum status (*decode)(void *decoder, struct compressed_input *input, char *out, size_t *size,
                          struct error *err);
};

extern const struct compression COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_XZ,
    COMPRESSION_BZIP2;

/* NULL past the last row. */
const struct compression *compression_at(size_t index);

/* By a file's first bytes. NULL if it is not compressed in a way that the table has. */
const struct compression *compression_find_by_magic(struct view start);

/* The compression whose suffix `name` ends in, in any letter case, or NULL. That is taken off. */
const struct compression *compression_take_suffix(struct view *name);
