/* How many files a job passed over, by suffix. */
#pragma once

#include "base/document.h"

#include <stdio.h>

enum { SKIPPED_SUFFIXES = 32, SKIPPED_SUFFIX_BYTES = 24 };

/* Plain data; a zeroed one is empty. The suffixes are in byte order. */
struct skipped_files {
    size_t count;
    struct skipped_suffix {
        char suffix[SKIPPED_SUFFIX_BYTES];
        uint64_t files;
    } suffixes[SKIPPED_SUFFIXES];
    uint64_t others; /* whose suffix is too long or odd, or found no room */
};

/* A file counts under its suffix, such as ".h5" or ".h5.gz", and under "" if it has none. A name
 * that is a kind's by itself, as OUTCAR is, counts as its suffix. */
void skipped_add(struct skipped_files *skipped, const char *path);

void skipped_encode(const struct skipped_files *skipped, struct bytes *out);
void skipped_decode(struct reader *in, struct skipped_files *skipped);

/* An object of counts, with the others under "*". */
json_t *skipped_to_json(const struct skipped_files *skipped);

/* One line after `indent`, unless nothing was skipped. */
void skipped_print(const struct skipped_files *skipped, const char *indent, FILE *out);
