/* One file of a repository: weights, or a file that goes with them. */
#pragma once

#include "store/tensors/tensor.h"

struct repository_file {
    struct model_file file; /* `relative` is its path in the repository */
    struct stamp now;       /* differs from the file's for weights that need ingesting again */
    bool is_weights;
    const char *waits_for; /* NULL unless its checkpoint is being written */
};
