/* The header of a safetensors file. */
#pragma once

#include "store/tensors/formats/file_header.h"

enum { SAFETENSORS_MAX_HEADER = 100000000 };

bool safetensors_has_magic(struct view start);

/* It also checks that the tensors cover the rest of the file, with no gap and no overlap. */
read_header_fn safetensors_read_header;

/* Appends all that comes before the data, for tensors whose bytes will follow in this order. Only
 * their names, dtypes, shapes and sizes count. `metadata` is a JSON object of strings, or empty. */
void safetensors_write(struct bytes *out, const struct tensor *tensors, size_t count,
                       struct view metadata);
