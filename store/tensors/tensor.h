/* A tensor, and the file that it lies in. */
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "store/json/bulk_json.h"
#include "store/tensors/dtype.h"

enum { MAX_RANK = 64 }; /* as in NumPy */

/* Borrows its dims. */
struct shape {
    size_t rank;
    const uint64_t *dims;
};

/* Borrows everything. Its shape has passed shape_bytes(). */
struct tensor {
    struct view name; /* may be empty, and may hold a NUL */
    const struct dtype *dtype;
    struct shape shape;
    uint64_t start; /* in its file */
    uint64_t bytes;
    uint32_t file; /* among its model's files */
    bool fortran_order;
    bool big_endian;
    const uint64_t *strides; /* in elements, and may be 0; NULL if it is dense in either order */
};

/* Any hash of a path is above these. Format 1 noted no target. */
enum { TARGET_NO_LINKS, TARGET_MISSING, TARGET_NOT_NOTED };

/* A file of tensors as it was when it was registered. Borrows its paths. */
struct model_file {
    const char *path;     /* absolute */
    const char *relative; /* as users see it */
    struct stamp stamp;
    uint64_t target_hash;   /* of where the links in `path` led */
    struct open_file *held; /* see file_cache_hold() */
    bool is_upload;         /* its change time is left to uploaded_model_refresh() */
};

/* The size of an array. Fails with `on_failure` if it ends inside a byte, if its rows end inside a
 * block, or if its dims other than 0 multiply to 2^63 bits or more. After this, no product of dims
 * can overflow. */
enum status shape_bytes(struct shape shape, const struct dtype *dtype, enum status on_failure,
                        uint64_t *bytes, struct error *err);

/* The same for a shape that has passed. */
uint64_t shape_size(struct shape shape, const struct dtype *dtype);

/* Whether its elements lie one after another, the last axis running fastest. */
static inline bool tensor_is_in_c_order(const struct tensor *tensor)
{
    return !tensor->fortran_order && !tensor->strides;
}

/* Sets its order, and borrows `strides` if it is in neither. It may change those of no effect. */
void tensor_set_strides(struct tensor *tensor, uint64_t *strides);

/* How many elements lie between two neighbours along an axis. */
uint64_t tensor_stride(const struct tensor *tensor, size_t axis);

/* The offset in its file after its last byte. */
uint64_t tensor_end(const struct tensor *tensor);

/* Gives it copies of its dims and strides, in `arena`. */
enum status tensor_keep_shape(struct tensor *tensor, struct arena *arena, struct error *err);

/* Into byte order of their names. STATUS_BAD_FILE if two have the same. */
enum status tensors_sort(struct tensor *tensors, size_t count, struct error *err);

uint64_t shape_elements(struct shape shape);
void shape_write(struct bulk_json *json, const char *key, struct shape shape);
