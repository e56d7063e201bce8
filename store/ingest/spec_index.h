/* Finds a job's folders and places by name and path. A job may name thousands, and each of a
 * store's files is compared with them. */
#pragma once

#include "store/ingest/job_spec.h"

/* What is looked for, and by which two texts. */
enum spec_key {
    SPEC_FOLDER,         /* its name and its path */
    SPEC_PLACE,          /* nothing, and its path */
    SPEC_PLACE_BY_NAME,  /* its folder's name, and nothing */
    SPEC_PLACE_BY_ALIAS, /* its folder's name and alias */
};

struct spec_index {
    struct spec_slot *slots; /* a hash table that is never half full */
    size_t mask;
};

enum status spec_index_build(const struct job_spec *spec, struct arena *arena,
                             struct spec_index *index, struct error *err);

/* The index of the first such folder or place in the spec, or SIZE_MAX. Only hashes are compared,
 * so the caller must check it. */
size_t spec_index_find(const struct spec_index *index, enum spec_key key, struct view name,
                       struct view path);

/* The first place that `path` is within, or NULL. */
const struct data_place *spec_index_place_of(const struct spec_index *index,
                                             const struct job_spec *spec, const char *path);
