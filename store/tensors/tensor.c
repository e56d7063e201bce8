/* The arithmetic of shapes and strides, and the order of tensors. */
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

uint64_t tensor_stride(const struct tensor *tensor, size_t axis)
{
    struct shape shape = tensor->shape;
    if (tensor->strides)
        return tensor->strides[axis];
    if (tensor->fortran_order)
        return shape_elements((struct shape){axis, shape.dims});
    return shape_elements((struct shape){shape.rank - axis - 1, shape.dims + axis + 1});
}

static bool has_strides(const struct tensor *tensor, const uint64_t *strides)
{
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] > 1 && strides[axis] != tensor_stride(tensor, axis))
            return false;
    return true;
}

void tensor_set_strides(struct tensor *tensor, uint64_t *strides)
{
    tensor->strides = NULL;
    tensor->fortran_order = false;
    if (!shape_elements(tensor->shape) || has_strides(tensor, strides))
        return;
    tensor->fortran_order = true;
    if (has_strides(tensor, strides))
        return;
    tensor->fortran_order = false;
    tensor->strides = strides;
    /* The file's size bounds every other stride. */
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] == 1)
            strides[axis] = 0;
}

uint64_t tensor_end(const struct tensor *tensor)
{
    uint64_t elements = 1;
    if (!tensor->strides)
        return tensor->start + tensor->bytes;
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        elements += (tensor->shape.dims[axis] - 1) * tensor->strides[axis];
    return tensor->start + elements * tensor->dtype->bits / 8;
}

enum status tensor_keep_shape(struct tensor *tensor, struct arena *arena, struct error *err)
{
    size_t rank = tensor->shape.rank, size = rank * sizeof(uint64_t);
    uint64_t *kept = arena_alloc(arena, tensor->strides ? 2 * size : size);
    if (!kept)
        return error_no_memory(err);
    tensor->shape.dims = memcpy(kept, tensor->shape.dims, size);
    if (tensor->strides)
        tensor->strides = memcpy(kept + rank, tensor->strides, size);
    return STATUS_OK;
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
