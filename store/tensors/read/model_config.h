/* What the config.json beside a model's file says about the blocks of its scaled weights. */
#pragma once

#include "store/tensors/read/scale_layouts.h"

enum { MODEL_CONFIG_MAX_BLOCKS = 16 };

struct model_config {
    struct block_shape blocks[MODEL_CONFIG_MAX_BLOCKS]; /* distinct */
    size_t block_count;
};

/* It may wait for the disk. A config that is not there states nothing; one that cannot be read is
 * STATUS_BAD_REQUEST. */
enum status model_config_read(const struct data_folders *folders, const struct model_file *beside,
                              struct model_config *config, struct error *err);
