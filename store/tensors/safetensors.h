/* The header of a safetensors file. */
#pragma once

#include "base/arena.h"
#include "store/tensors/tensor.h"

enum { SAFETENSORS_MAX_HEADER = 100000000 };

/* Everything lies in the arena that it was read into. */
struct safetensors {
    struct view text;
    struct view metadata;   /* a JSON object, or empty */
    struct tensor *tensors; /* in byte order of their names */
    size_t count;
};

/* Reads the header of a file of `size` bytes, and checks that its tensors tile the rest. */
enum status safetensors_read(int fd, uint64_t size, struct arena *arena, struct safetensors *header,
                             struct error *err);

/* Appends all that comes before the data, for tensors whose bytes will follow in this order. Only
 * their names, dtypes, shapes and sizes count. `metadata` is a JSON object of strings, or empty. */
void safetensors_write(struct bytes *out, const struct tensor *tensors, size_t count,
                       struct view metadata);
