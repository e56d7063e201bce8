/* POST /v1/frames/batch */
#pragma once

#include "base/document.h"
#include "server/router.h"
#include "store/frames/catalog/dataset.h"

handler_fn post_frame_batch;

/* Appends a struct frame_place for each item of a body's `frames`. They are indexes in `dataset`,
 * unless that is NULL. */
enum status frame_batch_find(struct txn *catalog, const struct dataset *dataset, json_t *list,
                             struct bytes *places, struct error *err);
