/* The list of compressions, and the ways to find one. */
#include "store/files/compression.h"

static const struct compression *const COMPRESSIONS[] = {&COMPRESSION_GZIP, &COMPRESSION_ZSTD,
                                                         &COMPRESSION_XZ, &COMPRESSION_BZIP2};

const struct compression *compression_at(size_t index)
{
    return index < COUNT_OF(COMPRESSIONS) ? COMPRESSIONS[index] : NULL;
}

const struct compression *compression_find_by_magic(struct view start)
{
    for (size_t i = 0; i < COUNT_OF(COMPRESSIONS); i++)
        if (COMPRESSIONS[i]->has_magic(start))
            return COMPRESSIONS[i];
    return NULL;
}

const struct compression *compression_take_suffix(struct view *name)
{
    for (size_t row = 0; row < COUNT_OF(COMPRESSIONS); row++)
        for (size_t i = 0; i < COUNT_OF(COMPRESSIONS[row]->suffixes); i++) {
            const char *suffix = COMPRESSIONS[row]->suffixes[i];
            if (suffix && view_ends_with_any_case(*name, suffix)) {
                name->size -= strlen(suffix);
                return COMPRESSIONS[row];
            }
        }
    return NULL;
}
