/* Chooses the one or two kernels that make up a cast, and runs them a block at a time. */
#include "store/tensors/cast.h"

#include <assert.h>

enum { BLOCK = 1024 }; /* elements that stay in the nearest cache between two steps */

enum status cast_between(const struct dtype *from, const struct dtype *to, enum kernels kernels,
                         struct cast *cast, struct error *err)
{
    assert(to == from || to->aliases);
    *cast = (struct cast){.in_bytes = (from->bits + 7) / 8, .out_bytes = to->bits / 8};
    if (from == to)
        return STATUS_OK;
    if (from->block_elements)
        return error_set(err, STATUS_BAD_REQUEST,
                         "slabd cannot dequantise %s; leave dtype out to get its blocks",
                         from->name);
    if (!dtype_is_real(from))
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s cannot be cast to %s; leave dtype out to get it as it is stored",
                         from->name, to->name);
    enum conversion first = from->to_f32, second = to->from_f32;
    if (to->bits == 64 && from->to_f64) {
        first = from->to_f64;
        second = NO_CONVERSION;
    } else if (to->bits == 16 && from->to_odd) {
        first = from->to_odd;
    }
    if (first == NO_CONVERSION) { /* it starts from F32 */
        first = second;
        second = NO_CONVERSION;
    }
    cast->first = kernels_cast(kernels, first);
    cast->second = kernels_cast(kernels, second);
    return STATUS_OK;
}

void cast_apply(const struct cast *cast, const char *in, char *out, size_t count)
{
    assert(cast->first);
    float between[BLOCK];
    if (!cast->second) {
        cast->first(in, out, count);
        return;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t step = count - done < BLOCK ? count - done : BLOCK;
        cast->first(in + done * cast->in_bytes, (char *)between, step);
        cast->second((const char *)between, out + done * cast->out_bytes, step);
    }
}
