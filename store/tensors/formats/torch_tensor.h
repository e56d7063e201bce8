/* How torch.save describes a tensor in its pickle: as a call that makes a view of a storage, which
 * is a run of numbers that lies elsewhere in the file. */
#pragma once

#include "store/tensors/formats/pickle.h"
#include "store/tensors/tensor.h"

struct torch_storage {
    struct view key;
    uint64_t elements, bytes;
    uint64_t start; /* in the file */
};

struct torch_storages {
    struct torch_storage *at; /* distinct, in byte order of their keys */
    size_t count;
    bool big_endian;
};

/* All that a pickle refers to. The caller finds their starts, and checks that they fit the file. */
enum status torch_storages_list(const struct pickle *pickle, struct arena *arena,
                                struct torch_storages *storages, struct error *err);

/* NULL if there is none. */
struct torch_storage *torch_storages_find(const struct torch_storages *storages, struct view key);

/* Whether the value is a tensor of any sort, or a parameter. */
bool torch_is_tensor(const struct pickle_value *value);

/* Whether it is a dense tensor itself, and no wrapper around one. */
bool torch_is_plain_tensor(const struct pickle_value *value);

/* The tensor inside a parameter; else the value itself. */
struct pickle_value *torch_unwrap(struct pickle_value *value);

/* Fills in all of `tensor` but its name, from a value that has been unwrapped. If slabd cannot
 * serve it, `*obstacle` says why, as in "is sparse"; else it is NULL. */
enum status torch_tensor_read(const struct pickle_value *value,
                              const struct torch_storages *storages, struct arena *arena,
                              struct tensor *tensor, const char **obstacle, struct error *err);
