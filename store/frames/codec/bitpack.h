/* Stores a list of integers as bit-packed differences from a prediction. */
#pragma once

#include "base/bytes.h"

/* The bytes past a list's end that unpacking may read. */
enum { BITPACK_PADDING = 8 };

/* `reference` is `count` values that the reader will have too, or NULL. */
void bitpack_encode(const int64_t *values, size_t count, const int64_t *reference,
                    struct bytes *out);

struct list_part {
    size_t first;
    size_t count;
};

/* Moves past a list of `count` values, and unpacks a part that lies within it. A malformed list, or
 * one that needs a reference and has none, fails the reader. */
void bitpack_decode_part(struct reader *in, size_t count, struct list_part part,
                         const int64_t *reference, int64_t *values);

static inline void bitpack_decode(struct reader *in, size_t count, const int64_t *reference,
                                  int64_t *values)
{
    bitpack_decode_part(in, count, (struct list_part){0, count}, reference, values);
}
