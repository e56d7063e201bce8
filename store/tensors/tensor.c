/* The arithmetic of shapes, and the order of tensors. */
#include "store/tensors/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

enum status shape_bytes(struct shape shape, const struct dtype *dtype, enum status on_failure,
                        uint64_t *bytes, struct error *err)
{
    int64_t most_bits = dtype->block_elements ? 16 : dtype->bits; /* no block has more for each */
    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] && __builtin_mul_overflow(most_bits, shape.dims[axis], &most_bits))
            return error_set(err, on_failure, "the shape has too many elements");
    uint64_t elements = shape_elements(shape);
    if (elements * dtype->bits % 8)
        return error_set(err, on_failure,
                         "%" PRIu64 " elements of %s do not fill a whole number of bytes", elements,
                         dtype->name);
    uint64_t row = shape.rank ? shape.dims[shape.rank - 1] : 1;
    if (dtype->block_elements && row % dtype->block_elements)
        return error_set(err, on_failure,
                         "a row of %" PRIu64 " elements does not fill blocks of %s, which hold %u",
                         row, dtype->name, dtype->block_elements);
    *bytes = shape_size(shape, dtype);
    return STATUS_OK;
}

uint64_t shape_size(struct shape shape, const struct dtype *dtype)
{
    if (dtype->block_elements)
        return shape_elements(shape) / dtype->block_elements * dtype->block_bytes;
    return shape_elements(shape) * dtype->bits / 8;
}

static int by_name(const void *left, const void *right)
{
    return view_compare(((const struct tensor *)left)->name, ((const struct tensor *)right)->name);
}

enum status tensors_sort(struct tensor *tensors, size_t count, struct error *err)
{
    qsort(tensors, count, sizeof *tensors, by_name);
    for (size_t i = 1; i < count; i++)
        if (view_equals(tensors[i - 1].name, tensors[i].name))
            return error_set(err, STATUS_BAD_FILE, "the header lists tensor \"%.*s\" twice",
                             VIEW_ARGS(tensors[i].name));
    return STATUS_OK;
}

uint64_t shape_elements(struct shape shape)
{
    uint64_t elements = 1;
    for (size_t axis = 0; axis < shape.rank; axis++)
        elements *= shape.dims[axis];
    return elements;
}

void shape_write(struct bulk_json *json, const char *key, struct shape shape)
{
    bulk_json_array(json, key);
    for (size_t axis = 0; axis < shape.rank; axis++)
        bulk_json_u64(json, NULL, shape.dims[axis]);
    bulk_json_array_end(json);
}
