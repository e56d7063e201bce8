/* The files that torch.save writes: zip archives, and the legacy format from before version 1.6. */
#pragma once

#include "store/tensors/formats/file_header.h"

bool pytorch_has_magic(struct view start);

/* Python also names its lists of paths .pth, and many programs name their checkpoints .ckpt. */
bool pytorch_is_foreign(const char *path, struct view start);

read_header_fn pytorch_read_header;
