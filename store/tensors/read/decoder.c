/* Reads stored bytes into a stage, and takes them through F32 to the wanted dtype in steps that
 * stay in the processor's nearest cache. */
#include "store/tensors/read/decoder.h"

#include "base/hash.h"
#include "store/tensors/read/gather.h"

#include <assert.h>
#include <stdalign.h>

enum { STAGE_BYTES = 64 * 1024, STEP = 1024, WIDEST_ELEMENT = 8 };

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static enum status plan_input(struct decoder *decoder, size_t input, enum kernels kernels,
                              struct arena *arena, struct error *err)
{
    const struct tensor *tensor = decoder->scaling.tensors[input];
    struct layout *layout = &decoder->layouts[input];
    assert(!tensor->big_endian);
    TRY(layout_of_tensor(tensor, arena, layout, err));
    TRY(layout_flatten(layout, layout_units_per_element(tensor->dtype), arena, err));
    return cast_between(tensor->dtype, dtype_f32(), kernels, &decoder->widen[input], err);
}

enum status decoder_build(const struct scaling *scaling, const struct dtype *dtype,
                          enum kernels kernels, struct arena *arena, const struct decoder **decoder,
                          struct error *err)
{
    const struct tensor *weight = scaling->tensors[DECODER_WEIGHT];
    struct decoder *built = arena_alloc(arena, sizeof *built);
    if (!built)
        return error_no_memory(err);
    *built = (struct decoder){
        .values = {weight->name, dtype, weight->shape, weight->start, .file = weight->file},
        .scaling = *scaling,
        .kernels = kernels_scalers(kernels),
    };
    *decoder = built;
    TRY(shape_bytes(weight->shape, dtype, STATUS_BAD_REQUEST, &built->values.bytes, err));
    for (size_t input = 0; !weight->dtype->unpack && input < DECODER_INPUTS; input++)
        if (scaling->tensors[input])
            TRY(plan_input(built, input, kernels, arena, err));
    return cast_between(dtype_f32(), dtype, kernels, &built->narrow, err);
}

static void convert(const struct cast *cast, const void *in, void *out, size_t count)
{
    if (cast->first)
        cast_apply(cast, in, out, count);
    else
        memcpy(out, in, count * sizeof(float));
}

/* Gives `count` values of `blocks`, from the one numbered `skip` in the first of them. */
static void dequantise(const struct decoder *decoder, const uint8_t *blocks, size_t skip,
                       size_t count, char *out)
{
    const struct dtype *dtype = decoder->scaling.tensors[DECODER_WEIGHT]->dtype;
    alignas(32) float values[STEP];
    alignas(32) int8_t codes[STEP];
    struct quant_group groups[STEP / QUANT_GROUP];
    while (count) {
        size_t wanted = smaller(skip + count, STEP), unpacked = 0;
        for (; unpacked < wanted; unpacked += dtype->block_elements, blocks += dtype->block_bytes)
            dtype->unpack(blocks, codes + unpacked, groups + unpacked / QUANT_GROUP);
        decoder->kernels->expand(codes, groups, values, unpacked);
        convert(&decoder->narrow, values + skip, out, wanted - skip);
        out += (wanted - skip) * decoder->narrow.out_bytes;
        count -= wanted - skip;
        skip = 0;
    }
}

static enum status read_blocks(struct decoder_reader *reader, uint64_t first, size_t count,
                               char *out, struct error *err)
{
    const struct decoder *decoder = reader->decoder;
    const struct tensor *tensor = decoder->scaling.tensors[DECODER_WEIGHT];
    size_t each = tensor->dtype->block_elements, bytes = tensor->dtype->block_bytes;
    uint8_t stage[STAGE_BYTES];
    for (size_t done = 0, step; done < count; done += step) {
        uint64_t block = (first + done) / each;
        size_t skip = (first + done) % each;
        step = smaller(count - done, STAGE_BYTES / bytes * each - skip);
        TRY(file_read_within(reader->budget, reader->fds[DECODER_WEIGHT],
                             tensor->start + block * bytes, stage,
                             (skip + step + each - 1) / each * bytes, err));
        dequantise(decoder, stage, skip, step, out + done * decoder->narrow.out_bytes);
    }
    return STATUS_OK;
}

/* Elements of an input in C order, as they are stored. */
static enum status read_input(const struct decoder_reader *reader, size_t input, uint64_t first,
                              size_t count, char *out, struct error *err)
{
    const struct tensor *tensor = reader->decoder->scaling.tensors[input];
    struct gather_source source = {reader->fds[input], tensor->start, tensor->dtype->bits == 4,
                                   reader->budget};
    size_t width = layout_units_per_element(tensor->dtype);
    return gather(&source, &reader->decoder->layouts[input], first * width, count * width, out,
                  err);
}

static enum status move_window(struct decoder_reader *reader, uint64_t first, struct error *err)
{
    const struct decoder *decoder = reader->decoder;
    const struct tensor *const *tensors = decoder->scaling.tensors;
    char stored[DECODER_WINDOW * WIDEST_ELEMENT];
    size_t count = smaller(DECODER_WINDOW, shape_elements(tensors[DECODER_SCALE]->shape) - first);
    reader->window_count = 0;
    TRY(read_input(reader, DECODER_SCALE, first, count, stored, err));
    convert(&decoder->widen[DECODER_SCALE], stored, reader->scales, count);
    if (tensors[DECODER_ZERO_POINT]) {
        TRY(read_input(reader, DECODER_ZERO_POINT, first, count, stored, err));
        convert(&decoder->widen[DECODER_ZERO_POINT], stored, reader->zero_points, count);
    }
    reader->window_first = first;
    reader->window_count = count;
    return STATUS_OK;
}

/* Scales values that lie in one row. Rows are counted through all of the matrices. */
static enum status scale_in_row(struct decoder_reader *reader, uint64_t row, uint64_t column,
                                float *values, size_t count, struct error *err)
{
    const struct scaling *scaling = &reader->decoder->scaling;
    uint64_t down = (scaling->rows - 1) / scaling->block_rows + 1;
    uint64_t across = (scaling->columns - 1) / scaling->block_columns + 1;
    uint64_t block_row = row / scaling->rows * down + row % scaling->rows / scaling->block_rows;
    uint64_t block = block_row * across + column / scaling->block_columns;
    uint64_t left_in_block = scaling->block_columns - column % scaling->block_columns;
    for (size_t done = 0, step; done < count; done += step, block++) {
        if (block < reader->window_first || block - reader->window_first >= reader->window_count)
            TRY(move_window(reader, block, err));
        size_t at = block - reader->window_first;
        float zero_point = scaling->tensors[DECODER_ZERO_POINT] ? reader->zero_points[at] : 0;
        step = smaller(count - done, left_in_block);
        reader->decoder->kernels->scale(values + done, step, zero_point, reader->scales[at],
                                        scaling->divisor);
        left_in_block = scaling->block_columns;
    }
    return STATUS_OK;
}

/* Turns stored elements, of a byte each, into values. */
static enum status apply_scales(struct decoder_reader *reader, uint64_t first, const char *stored,
                                size_t count, char *out, struct error *err)
{
    const struct decoder *decoder = reader->decoder;
    uint64_t columns = decoder->scaling.columns;
    alignas(32) float values[STEP];
    for (size_t done = 0, step; done < count; done += step) {
        uint64_t row = (first + done) / columns, column = (first + done) % columns;
        step = smaller(smaller(count - done, STEP), columns - column);
        convert(&decoder->widen[DECODER_WEIGHT], stored + done, values, step);
        TRY(scale_in_row(reader, row, column, values, step, err));
        convert(&decoder->narrow, values, out + done * decoder->narrow.out_bytes, step);
    }
    return STATUS_OK;
}

static enum status read_scaled(struct decoder_reader *reader, uint64_t first, size_t count,
                               char *out, struct error *err)
{
    char stage[STAGE_BYTES];
    for (size_t done = 0, step; done < count; done += step) {
        step = smaller(count - done, STAGE_BYTES);
        TRY(read_input(reader, DECODER_WEIGHT, first + done, step, stage, err));
        TRY(apply_scales(reader, first + done, stage, step,
                         out + done * reader->decoder->narrow.out_bytes, err));
    }
    return STATUS_OK;
}

enum status decoder_read(void *state, uint64_t offset, size_t size, char *out, struct error *err)
{
    struct decoder_reader *reader = state;
    size_t width = reader->decoder->narrow.out_bytes;
    assert(offset % width == 0 && size % width == 0);
    if (reader->decoder->scaling.tensors[DECODER_SCALE])
        return read_scaled(reader, offset / width, size / width, out, err);
    return read_blocks(reader, offset / width, size / width, out, err);
}

/* The model's version stands for its tensors, but not for the blocks, which its config gives. */
uint64_t decoder_hash(const struct decoder *decoder)
{
    const struct scaling *scaling = &decoder->scaling;
    uint64_t blocks[] = {scaling->block_rows, scaling->block_columns};
    return hash_64(decoder->values.name, hash_64((struct view){(char *)blocks, sizeof blocks}, 0));
}
