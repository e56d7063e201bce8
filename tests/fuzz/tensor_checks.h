/* What must hold of any tensor that a header describes. */
#pragma once

#include "store/tensors/tensor.h"

void check_tensor(const struct tensor *tensor, uint64_t file_size);

/* Empty, or a JSON object. */
void check_metadata(struct view metadata);
