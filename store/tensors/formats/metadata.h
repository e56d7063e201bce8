/* Joins the metadata of a model's files. */
#pragma once

#include "base/arena.h"

/* One JSON object, in `arena`, with the members of all the `objects` in byte order of their keys.
 * Of the values that one key has, the last wins. An empty view stands for an empty object. */
enum status metadata_merge(const struct view *objects, size_t count, struct arena *arena,
                           struct view *merged, struct error *err);
