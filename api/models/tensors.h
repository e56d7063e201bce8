/* The routes of a model's tensors. */
#pragma once

#include "server/router.h"

handler_fn list_tensors, get_tensor, get_batch, post_batch;
handler_fn get_tensor_stats, list_stats, list_differences;
