/* The header of a NumPy .npy file, versions 1 to 3. */
#pragma once

#include "store/tensors/formats/file_header.h"

bool npy_has_magic(struct view start);

/* The file's one tensor is named "array". */
read_header_fn npy_read_header;
