/* The routes of a model's tensors. */
#pragma once

#include "api/page.h"
#include "server/router.h"
#include "store/tensors/tensor.h"

handler_fn list_tensors, get_tensor, get_batch, post_batch;
handler_fn get_tensor_stats, list_stats, list_differences;

/* What list_tensors() does when it is given `under`. */
handler_fn list_tensor_level;

/* An item of either list. It resets `scratch`. */
enum status write_tensor_item(struct page *page, const struct tensor *tensor, struct arena *scratch,
                              struct error *err);
