/* What the header of a file of tensors says, whatever its container. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "store/tensors/tensor.h"

/* What a file says of the split that it is part of. `files` is 0 if it says nothing. */
struct file_split {
    uint64_t number; /* from 0 */
    uint64_t files, tensors;
};

/* Everything lies in the arena that it was read into. */
struct file_header {
    struct view text;       /* as the file has it; its hash goes into the model's version */
    struct view metadata;   /* a JSON object, or empty */
    struct tensor *tensors; /* distinct, in byte order of their names, and all within the file */
    size_t count;
    struct file_split split; /* only GGUF sets it */
};

/* Lists the tensors of a file of `size` bytes, and reads none of their data. It may add to the list
 * of `warnings`. STATUS_BAD_FILE says what is wrong with the file, but does not name it. */
typedef enum status read_header_fn(int fd, uint64_t size, struct arena *arena,
                                   struct file_header *header, struct bytes *warnings,
                                   struct error *err);
