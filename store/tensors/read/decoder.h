/* Computes the values of a tensor that is not stored as its values: one of quantised blocks, or a
 * weight with a scale. A read plan selects from them as it does from a file's bytes. */
#pragma once

#include "store/tensors/cast.h"
#include "store/tensors/read/layout.h"

enum { DECODER_WEIGHT, DECODER_SCALE, DECODER_ZERO_POINT, DECODER_INPUTS };

/* A value is (stored - zero point) × scale / divisor. The weight is taken for a stack of matrices,
 * each cut into blocks from its first element on. There is a scale for each block, in C order. */
struct scaling {
    /* As they are to be read, which for packed ones is not as they are listed. All are real and
     * little-endian, and the weight's elements have a byte or less. The zero point may be NULL. */
    const struct tensor *tensors[DECODER_INPUTS];
    struct model_file *files[DECODER_INPUTS];
    uint64_t rows, columns;
    uint64_t block_rows, block_columns;
    float divisor;
};

/* Does not change once built. */
struct decoder {
    struct tensor values;   /* the tensor that it appears to be: in C order, of the wanted dtype */
    struct scaling scaling; /* of quantised blocks, it has only the weight */
    struct layout layouts[DECODER_INPUTS];
    struct cast widen[DECODER_INPUTS];
    struct cast narrow;
    const struct scalers *kernels;
};

/* `dtype` is a dtype_cast_target(). Copies `scaling`, and borrows what that points to. */
enum status decoder_build(const struct scaling *scaling, const struct dtype *dtype,
                          enum kernels kernels, struct arena *arena, const struct decoder **decoder,
                          struct error *err);

enum { DECODER_WINDOW = 1024 };

/* One burst of reads. Fill in the first three fields, and zero the next two. */
struct decoder_reader {
    const struct decoder *decoder;
    int fds[DECODER_INPUTS];
    struct read_budget *budget;
    size_t window_count; /* of the scales and zero points at hand */
    uint64_t window_first;
    float scales[DECODER_WINDOW], zero_points[DECODER_WINDOW];
};

/* Gives a range of the bytes of `values`, which must hold whole elements. `state` is a reader. */
enum status decoder_read(void *state, uint64_t offset, size_t size, char *out, struct error *err);

/* Differs between decoders of one model that give other values. */
uint64_t decoder_hash(const struct decoder *decoder);
