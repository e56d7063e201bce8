/* Reads any range of a layout from its file, in few system calls and with fixed memory. */
#pragma once

#include "store/tensors/read/layout.h"
#include "store/tensors/registry/file_maps.h"

struct gather_source {
    int fd;
    uint64_t start; /* of the tensor's data */
    bool nibbles;   /* a unit is half a byte, low half first, and is given a byte of its own */
    struct read_budget *budget; /* NULL if the reads may wait */
    struct file_maps *maps;     /* NULL if the file is not to be mapped */
    /* Unless NULL, it makes the units, and no file is read. */
    enum status (*compute)(void *state, uint64_t offset, size_t count, char *out,
                           struct error *err);
    void *state;
};

/* Copies `count` units of a flattened layout, from its unit number `first` on. */
enum status gather(const struct gather_source *source, const struct layout *layout, uint64_t first,
                   size_t count, char *out, struct error *err);
