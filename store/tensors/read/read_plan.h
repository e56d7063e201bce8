/* A selection of one tensor, compiled to a small description from which any range of the result can
 * be read. The result is little-endian and in C order, however the file has it. */
#pragma once

#include "base/hash.h"
#include "store/tensors/read/decoder.h"
#include "store/tensors/registry/file_cache.h"

/* The steps apply in this order. A zeroed one selects the tensor as it is. */
struct tensor_selection {
    const struct scaling
        *scaling; /* unless NULL, of the tensor; the dtype is then F32 by default */
    const struct index_range *picks; /* unless NULL, see layout_pick() */
    size_t pick_count;
    size_t pick_axis;
    const char *slice;         /* unless NULL, see layout_slice() */
    const struct dtype *dtype; /* unless NULL, see cast_between() */
    enum kernels kernels;
    /* For sums: the elements of a tensor in Fortran order come with their axes reversed, which is
     * how they lie. The result's shape stays as it is. */
    bool in_file_order;
};

/* Does not change once built, so any thread may read from it. It needs no transaction. */
struct read_plan {
    struct tensor result;        /* its name, dtype, shape and bytes */
    const struct tensor *source; /* with a decoder, its `values` */
    struct model_file *file;
    const struct decoder *decoder; /* NULL if the file has the elements themselves */
    struct layout layout;          /* flattened */
    struct cast cast;
    bool verbatim;   /* the result is one extent of the file */
    bool transposed; /* short ranges are slow to read: each takes a little from all over the file */
    bool is_unscaled; /* for the planner to set: it has a scale that is not applied */
};

/* Borrows `tensor` and `file`, and keeps the rest in `arena`. Reads nothing. */
enum status read_plan_build(const struct tensor *tensor, struct model_file *file,
                            const struct tensor_selection *selection, struct arena *arena,
                            struct read_plan *plan, struct error *err);

/* The distinct files that it reads. Returns how many. */
size_t read_plan_files(const struct read_plan *plan, struct model_file *files[DECODER_INPUTS]);

/* Reads a range that lies within the result. STATUS_CONFLICT if the file has changed. With a
 * budget it never waits: see file_read_within(). */
enum status read_plan_read(const struct read_plan *plan, struct file_cache *files,
                           struct read_budget *budget, uint64_t offset, char *out, size_t size,
                           struct error *err);

/* Plans of one version of a model that give other results, or other shapes, differ in this. */
struct hash read_plan_hash(const struct read_plan *plan);
