/* Reads the header of a GGUF file. */
#pragma once

#include "store/tensors/formats/file_header.h"

bool gguf_has_magic(struct view start);

/* Its metadata has the keys that are not arrays. */
read_header_fn gguf_read_header;
