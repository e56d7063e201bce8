/* The arithmetic of shapes. */
#include "store/tensors/tensor.h"

#include <inttypes.h>

enum status shape_bytes(struct shape shape, const struct dtype *dtype, enum status on_failure,
                        uint64_t *bytes, struct error *err)
{
    int64_t most_bits = dtype->bits;
    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] && __builtin_mul_overflow(most_bits, shape.dims[axis], &most_bits))
            return error_set(err, on_failure, "the shape has too many elements");
    uint64_t elements = shape_elements(shape);
    if (elements * dtype->bits % 8)
        return error_set(err, on_failure,
                         "%" PRIu64 " elements of %s do not fill a whole number of bytes", elements,
                         dtype->name);
    *bytes = elements * dtype->bits / 8;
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
