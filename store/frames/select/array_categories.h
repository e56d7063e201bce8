/* A key's texts in a batch, as an array of indexes into a list. */
#pragma once

#include "store/frames/select/array_fields.h"
#include "store/json/bulk_json.h"

/* The most that the lists of one batch may take. Readers refuse a header past 100 MB. */
enum { CATEGORIES_MOST_BYTES = 64 << 20 };

/* Gives a FIELD_CATEGORY its `categories`, in `arena`. It adds the list to the object of the
 * batch's `metadata`, with the texts in order of their first frames. */
enum status array_categories_plan(struct array_field *field, struct frame_reader *reader,
                                  const struct frame_place *places, size_t count,
                                  struct arena *arena, struct bulk_json *metadata,
                                  struct error *err);
