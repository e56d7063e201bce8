/* Reads a plan through one buffer, and gives each block as stored or as numbers. */
#include "store/tensors/read/values.h"

#include <assert.h>

enum status values_begin(struct values *values, const struct read_plan *plan,
                         const struct read_context *context, struct error *err)
{
    const struct dtype *dtype = plan->result.dtype;
    memset(values, 0, offsetof(struct values, numbers));
    values->width = layout_units_per_element(dtype);
    values->plan = plan;
    values->context = context;
    /* Nothing will be read, and it is a read that shows whether the file has changed. */
    if (!plan->result.bytes)
        TRY(model_file_check(plan->file, err));
    if (!dtype_is_real(dtype))
        return STATUS_OK;
    return cast_between(dtype, dtype_named(view_of("F64")), context->kernels, &values->widen, err);
}

enum status values_next(struct values *values, struct error *err)
{
    const struct read_context *context = values->context;
    uint64_t left = values->plan->result.bytes - values->offset;
    if (!values->unread.size && left) {
        size_t size = left < VALUES_BUFFER_BYTES ? left : VALUES_BUFFER_BYTES;
        TRY(context->cancel.check(context->cancel.state, err));
        TRY(read_plan_read(values->plan, context->files, NULL, values->offset, values->buffer, size,
                           err));
        values->offset += size;
        values->unread = (struct view){values->buffer, size};
    }
    size_t count = values->unread.size / values->width;
    values->block = values->unread.data;
    values->count = count < VALUES_BLOCK ? count : VALUES_BLOCK;
    values->unread = view_after(values->unread, values->count * values->width);
    return STATUS_OK;
}

double *values_numbers(struct values *values)
{
    assert(dtype_is_real(values->plan->result.dtype));
    if (values->widen.first)
        cast_apply(&values->widen, values->block, (char *)values->numbers, values->count);
    else
        memcpy(values->numbers, values->block, values->count * sizeof(double));
    return values->numbers;
}

uint64_t values_integer(const struct values *values, size_t index)
{
    assert(index < values->count);
    const struct dtype *dtype = values->plan->result.dtype;
    uint64_t bits = 0,
             sign = dtype->kind == DTYPE_KIND_SIGNED ? UINT64_C(1) << (dtype->bits - 1) : 0;
    memcpy(&bits, values->block + index * values->width, values->width);
    return (bits ^ sign) - sign; /* extends the sign */
}

float values_part(const struct values *values, size_t index, size_t part)
{
    assert(index < values->count && part < 2);
    float value;
    memcpy(&value, values->block + (2 * index + part) * sizeof value, sizeof value);
    return value;
}
