/* From any real dtype to F64, F32, F16 or BF16, rounding once, to nearest even. */
#pragma once

#include "base/error.h"
#include "store/tensors/dtype.h"

struct cast {
    cast_fn *first;  /* NULL if the two dtypes are the same */
    cast_fn *second; /* unless NULL, `first` gives F32, and this goes on from there */
    unsigned in_bytes, out_bytes;
};

/* `to` is `from`, or a dtype_cast_target(). STATUS_BAD_REQUEST if `from` cannot be cast. */
enum status cast_between(const struct dtype *from, const struct dtype *to, enum kernels kernels,
                         struct cast *cast, struct error *err);

/* Works as a cast_fn does. The two dtypes must differ. */
void cast_apply(const struct cast *cast, const char *in, char *out, size_t count);
