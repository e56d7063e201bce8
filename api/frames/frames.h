/* One frame, by its place or by its hash. */
#pragma once

#include "base/hash.h"
#include "server/router.h"

handler_fn get_frame, get_dataset_frame, get_frame_by_hash;

enum status api_parse_frame_hash(struct view hex, struct hash *hash, struct error *err);
