/* Builds a read plan from a selection, and reads a range of its result: gather, swap, then cast.
 * Quantised and scaled tensors are gathered from a decoder instead of from their file. */
#include "store/tensors/read/read_plan.h"

#include "store/tensors/read/gather.h"

#include <assert.h>

enum { STAGE_BYTES = 64 * 1024, WIDEST_ELEMENT = 8 };

static void pack_nibbles(const char *in, char *out, size_t count)
{
    for (size_t i = 0; i < count / 2; i++)
        out[i] = (char)(in[2 * i] | in[2 * i + 1] << 4);
}

/* For a dtype narrower than a byte, whose units are its elements. */
static enum status plan_narrow(struct read_plan *plan, struct error *err)
{
    const struct tensor *source = plan->source;
    if (source->dtype->bits == 4) {
        plan->verbatim = plan->verbatim && plan->layout.base % 2 == 0;
        if (!plan->cast.first && !plan->verbatim)
            plan->cast.first = pack_nibbles;
        return STATUS_OK;
    }
    if (plan->verbatim && shape_elements(plan->result.shape) == shape_elements(source->shape))
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST,
                     "a tensor of %s is served only whole and as it is stored; use a Range header "
                     "for some of its bytes",
                     source->dtype->name);
}

static enum status select_elements(struct read_plan *plan, const struct tensor_selection *selection,
                                   struct arena *arena, struct error *err)
{
    struct layout *layout = &plan->layout;
    TRY(layout_of_tensor(plan->source, arena, layout, err));
    if (selection->picks)
        TRY(layout_pick(layout, selection->pick_axis, selection->picks, selection->pick_count,
                        arena, err));
    if (selection->slice &&
        layout_slice(layout, view_of(selection->slice), arena, err) != STATUS_OK)
        return error_context(err, "slice");
    return layout_shape(layout, arena, &plan->result.shape, err);
}

/* Turns a selection of whole rows of quantised blocks into one of bytes. */
static enum status plan_blocks(struct read_plan *plan, struct error *err)
{
    const struct dtype *dtype = plan->source->dtype;
    struct shape whole = plan->source->shape;
    struct layout *layout = &plan->layout;
    struct axis *row = layout->rank ? &layout->axes[layout->rank - 1] : NULL;
    if (!row || row->count != whole.dims[whole.rank - 1] || row->stride != 1 || row->runs)
        return error_set(err, STATUS_BAD_REQUEST, "%s is stored in blocks, so select whole rows%s",
                         dtype->name, dtype->unpack ? ", or add dtype=F32 to dequantise it" : "");
    row->count = row->count / dtype->block_elements * dtype->block_bytes;
    return STATUS_OK;
}

/* Leaves the plan as it is if the file has the elements that are wanted. */
static enum status plan_decoder(struct read_plan *plan, const struct tensor_selection *selection,
                                struct arena *arena, struct error *err)
{
    struct scaling blocks = {{plan->source}, {plan->file}};
    if (!selection->scaling && !(selection->dtype && plan->source->dtype->unpack))
        return STATUS_OK;
    TRY(decoder_build(selection->scaling ? selection->scaling : &blocks,
                      selection->dtype ? selection->dtype : dtype_f32(), selection->kernels, arena,
                      &plan->decoder, err));
    plan->source = &plan->decoder->values;
    return STATUS_OK;
}

enum status read_plan_build(const struct tensor *tensor, struct model_file *file,
                            const struct tensor_selection *selection, struct arena *arena,
                            struct read_plan *plan, struct error *err)
{
    struct tensor *result = &plan->result;
    *plan = (struct read_plan){.source = tensor, .file = file};
    TRY(plan_decoder(plan, selection, arena, err));
    tensor = plan->source;
    result->name = tensor->name;
    result->dtype = selection->dtype ? selection->dtype : tensor->dtype;
    TRY(cast_between(tensor->dtype, result->dtype, selection->kernels, &plan->cast, err));
    TRY(select_elements(plan, selection, arena, err));
    if (tensor->dtype->block_elements)
        TRY(plan_blocks(plan, err));
    /* Repeated rows can make more elements than the tensor has, and flattening multiplies them. */
    enum status sized =
        shape_bytes(result->shape, result->dtype, STATUS_BAD_REQUEST, &result->bytes, err);
    if (sized != STATUS_OK && result->dtype->bits == 6)
        return plan_narrow(plan, err);
    if (sized != STATUS_OK)
        return error_context(err, "the selection cannot be sent");
    if (tensor->fortran_order && selection->in_file_order)
        layout_reverse(&plan->layout);
    else
        plan->transposed = !tensor_is_in_c_order(tensor) && result->shape.rank > 1;
    TRY(layout_flatten(&plan->layout, layout_units_per_element(tensor->dtype), arena, err));
    const struct axis *axis = plan->layout.axes;
    plan->verbatim =
        !plan->cast.first && !tensor->big_endian && !plan->decoder &&
        (!result->bytes || (plan->layout.rank == 1 && axis->stride == 1 && !axis->runs));
    bool is_narrow = tensor->dtype->bits == 4 || tensor->dtype->bits == 6;
    return is_narrow ? plan_narrow(plan, err) : STATUS_OK;
}

static void swap_bytes(char *data, size_t size, size_t width)
{
    for (char *number = data; number < data + size; number += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            char byte = number[low];
            number[low] = number[high];
            number[high] = byte;
        }
}

/* Gives `count` elements of the result, which fill whole bytes. As they are stored, they fit
 * either the stage or `out`. In that case they are put at its end and cast from the front, so that
 * none is overwritten before its turn. */
static enum status read_elements(const struct read_plan *plan, const struct gather_source *source,
                                 uint64_t first, size_t count, char *out, size_t room,
                                 struct error *err)
{
    char stage[STAGE_BYTES];
    const struct dtype *dtype = plan->source->dtype;
    size_t width = layout_units_per_element(dtype), size = count * width;
    char *stored = !plan->cast.first ? out : size <= STAGE_BYTES ? stage : out + room - size;
    TRY(gather(source, &plan->layout, first * width, size, stored, err));
    if (plan->source->big_endian)
        swap_bytes(stored, size, dtype->kind == DTYPE_KIND_COMPLEX ? width / 2 : width);
    for (size_t done = 0, step; plan->cast.first && done < count; done += step) {
        step = count - done < STAGE_BYTES / width ? count - done : STAGE_BYTES / width;
        if (stored != stage)
            memcpy(stage, stored + done * width, step * width);
        cast_apply(&plan->cast, stage, out + done * plan->cast.out_bytes, step);
    }
    return STATUS_OK;
}

/* Works in groups: one element of the result, or the two that share a byte. */
static enum status read_converted(const struct read_plan *plan, const struct gather_source *source,
                                  uint64_t offset, char *out, size_t size, struct error *err)
{
    size_t group_bytes = layout_units_per_element(plan->result.dtype);
    size_t group_elements = plan->result.dtype->bits < 8 ? 2 : 1;
    size_t stored_bytes = layout_units_per_element(plan->source->dtype) * group_elements;
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t first = (offset + done) / group_bytes * group_elements;
        size_t within = (offset + done) % group_bytes;
        size_t groups = within ? 0 : (size - done) / group_bytes;
        if (groups) {
            size_t room = size - done;
            bool takes_all = (plan->transposed || plan->decoder) && room > STAGE_BYTES;
            size_t most = (takes_all ? room : STAGE_BYTES) / stored_bytes;
            groups = groups < most ? groups : most;
            step = groups * group_bytes;
            TRY(read_elements(plan, source, first, groups * group_elements, out + done, room, err));
            continue;
        }
        char group[WIDEST_ELEMENT];
        step = group_bytes - within < size - done ? group_bytes - within : size - done;
        TRY(read_elements(plan, source, first, group_elements, group, sizeof group, err));
        memcpy(out + done, group + within, step);
    }
    return STATUS_OK;
}

static enum status read_from(const struct read_plan *plan, const struct file_lease *lease,
                             struct read_budget *budget, uint64_t offset, char *out, size_t size,
                             struct error *err)
{
    const struct tensor *tensor = plan->source;
    struct gather_source source = {lease->fd, tensor->start, tensor->dtype->bits == 4, budget,
                                   lease->maps};
    if (plan->verbatim) {
        uint64_t base = (uint64_t)plan->layout.base / (source.nibbles ? 2 : 1);
        return file_read_within(budget, lease->fd, tensor->start + base + offset, out, size, err);
    }
    if (plan->cast.first || tensor->big_endian)
        return read_converted(plan, &source, offset, out, size, err);
    return gather(&source, &plan->layout, offset, size, out, err);
}

size_t read_plan_files(const struct read_plan *plan, struct model_file *files[DECODER_INPUTS])
{
    size_t count = 0;
    files[count++] = plan->file;
    for (size_t input = 0; plan->decoder && input < DECODER_INPUTS; input++) {
        struct model_file *file = plan->decoder->scaling.files[input];
        if (file && file != files[0] && file != files[count - 1])
            files[count++] = file;
    }
    return count;
}

/* Leases the file of each input from `input` on, and reads once it has them all. */
static enum status read_decoded(const struct read_plan *plan, struct file_cache *files,
                                struct decoder_reader *reader, size_t input, uint64_t offset,
                                char *out, size_t size, struct error *err)
{
    struct model_file *const *inputs = plan->decoder->scaling.files;
    struct file_lease lease;
    for (; input && input < DECODER_INPUTS && inputs[input] == inputs[input - 1]; input++)
        reader->fds[input] = reader->fds[input - 1];
    if (input == DECODER_INPUTS || !inputs[input]) {
        struct gather_source source = {.compute = decoder_read, .state = reader};
        return read_converted(plan, &source, offset, out, size, err);
    }
    TRY(file_lease_begin(files, inputs[input], reader->budget, &lease, err));
    reader->fds[input] = lease.fd;
    enum status status = read_decoded(plan, files, reader, input + 1, offset, out, size, err);
    return file_lease_end(files, inputs[input], &lease, status, err);
}

enum status read_plan_read(const struct read_plan *plan, struct file_cache *files,
                           struct read_budget *budget, uint64_t offset, char *out, size_t size,
                           struct error *err)
{
    struct file_lease lease;
    assert(offset <= plan->result.bytes && size <= plan->result.bytes - offset);
    if (plan->decoder) {
        struct decoder_reader reader; /* too large to clear for each read */
        reader.decoder = plan->decoder;
        reader.budget = budget;
        reader.window_first = reader.window_count = 0;
        return read_decoded(plan, files, &reader, 0, offset, out, size, err);
    }
    TRY(file_lease_begin(files, plan->file, budget, &lease, err));
    enum status status = size ? read_from(plan, &lease, budget, offset, out, size, err) : STATUS_OK;
    return file_lease_end(files, plan->file, &lease, status, err);
}

static uint64_t hash_array(const void *items, size_t count, size_t size)
{
    return count ? hash_64((struct view){items, count * size}, 0) : 0;
}

struct hash read_plan_hash(const struct read_plan *plan)
{
    const struct tensor *source = plan->source, *result = &plan->result;
    uint64_t words[8 + 3 * (MAX_RANK + 1)];
    size_t count = 0;
    words[count++] = source->file;
    words[count++] = source->start;
    words[count++] = dtype_number(source->dtype);
    words[count++] = source->big_endian;
    words[count++] = dtype_number(result->dtype);
    words[count++] = hash_array(result->shape.dims, result->shape.rank, sizeof(uint64_t));
    words[count++] = (uint64_t)plan->layout.base;
    for (size_t i = 0; i < plan->layout.rank; i++) {
        const struct axis *axis = &plan->layout.axes[i];
        words[count++] = axis->count;
        words[count++] = (uint64_t)axis->stride;
        words[count++] = hash_array(axis->runs, axis->run_count, sizeof *axis->runs);
    }
    if (plan->decoder)
        words[count++] = decoder_hash(plan->decoder);
    return hash_of((struct view){(const char *)words, count * sizeof *words});
}
