/* The header of a NumPy .npy file, versions 1 to 3. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "store/tensors/tensor.h"

#define NPY_MAGIC "\x93NUMPY"

/* Reads the header of a file of `size` bytes into `arena`, as its `text` and as a tensor named
 * "array". Adds to the list of `warnings`. */
enum status npy_read(int fd, uint64_t size, struct arena *arena, struct view *text,
                     struct tensor *tensor, struct bytes *warnings, struct error *err);
