/* Writes a selection's values as nested JSON lists, into a buffer that is sized beforehand. */
#include "store/tensors/read/tensor_json.h"

#include "store/json/bulk_json.h"

#include <inttypes.h>

enum {
    MAX_ELEMENTS = 1 << 20,
    MAX_LISTS = 8 * MAX_ELEMENTS, /* a shape such as (10^12, 0) has many, and no element */
    NUMBER_BYTES = 26,            /* at most, with its comma */
    LIST_BYTES = 3,
    FRAME_BYTES = 1024 + NUMBER_BYTES * MAX_RANK,
};

struct tensor_printer {
    struct bulk_json json;
    struct values *values;
    size_t next; /* in the current block */
};

static enum status write_element(struct tensor_printer *printer, struct error *err)
{
    struct bulk_json *json = &printer->json;
    struct values *values = printer->values;
    enum dtype_kind kind = values->plan->result.dtype->kind;
    if (printer->next == values->count) {
        TRY(values_next(values, err));
        printer->next = 0;
        if (kind == DTYPE_KIND_FLOAT)
            values_numbers(values);
    }
    size_t index = printer->next++;
    switch (kind) {
    case DTYPE_KIND_FLOAT:
        bulk_json_double(json, NULL, values->numbers[index]);
        break;
    case DTYPE_KIND_SIGNED:
        bulk_json_i64(json, NULL, (int64_t)values_integer(values, index));
        break;
    case DTYPE_KIND_UNSIGNED:
        bulk_json_u64(json, NULL, values_integer(values, index));
        break;
    case DTYPE_KIND_BOOL:
        bulk_json_bool(json, NULL, values_integer(values, index));
        break;
    case DTYPE_KIND_COMPLEX:
        bulk_json_array(json, NULL);
        bulk_json_double(json, NULL, values_part(values, index, 0));
        bulk_json_double(json, NULL, values_part(values, index, 1));
        bulk_json_array_end(json);
        break;
    }
    return STATUS_OK;
}

static enum status write_nested(struct tensor_printer *printer, const uint64_t *dims, size_t rank,
                                struct error *err)
{
    if (!rank)
        return write_element(printer, err);
    bulk_json_array(&printer->json, NULL);
    for (uint64_t i = 0; i < dims[0]; i++)
        TRY(write_nested(printer, dims + 1, rank - 1, err));
    bulk_json_array_end(&printer->json);
    return STATUS_OK;
}

static enum status longest_text(const struct tensor *array, size_t *bytes, struct error *err)
{
    uint64_t lists = 0, elements = shape_elements(array->shape);
    for (size_t axis = 0; axis < array->shape.rank && lists <= MAX_LISTS; axis++)
        lists += shape_elements((struct shape){axis, array->shape.dims});
    if (elements > MAX_ELEMENTS)
        return error_set(err, STATUS_TOO_LARGE,
                         "JSON holds at most %d elements, and the selection has %" PRIu64
                         "; select fewer, or use another format",
                         MAX_ELEMENTS, elements);
    if (lists > MAX_LISTS)
        return error_set(err, STATUS_TOO_LARGE,
                         "JSON holds at most %d lists; select fewer, or use another format",
                         MAX_LISTS);
    size_t each =
        array->dtype->kind == DTYPE_KIND_COMPLEX ? 2 * NUMBER_BYTES + LIST_BYTES : NUMBER_BYTES;
    *bytes = FRAME_BYTES + lists * LIST_BYTES + elements * each;
    return STATUS_OK;
}

static bool never_grow(struct bytes *bytes, size_t capacity)
{
    (void)bytes;
    (void)capacity;
    return false;
}

enum status tensor_json(const struct read_plan *plan, const struct dtype *dtype,
                        const struct read_context *context, struct arena *arena, struct view *text,
                        struct error *err)
{
    const struct tensor *array = &plan->result;
    struct bytes out = {.grow = never_grow};
    struct values values;
    struct tensor_printer printer = {.json.out = &out, .values = &values};
    if (array->dtype->bits < 8)
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s is served only as it is stored; use format=raw or format=safetensors",
                         dtype->name);
    TRY(longest_text(array, &out.capacity, err));
    /* All at once and in the arena, where the cancel check sees it before any of it is touched. */
    out.data = arena_alloc(arena, out.capacity);
    if (!out.data)
        return error_no_memory(err);
    TRY(context->cancel.check(context->cancel.state, err));
    TRY(values_begin(&values, plan, context, err));
    bulk_json_object(&printer.json, NULL);
    bulk_json_string(&printer.json, "dtype", dtype->name);
    shape_write(&printer.json, "shape", array->shape);
    bulk_json_key(&printer.json, view_of("data"));
    TRY(write_nested(&printer, array->shape.dims, array->shape.rank, err));
    bulk_json_object_end(&printer.json);
    *text = bytes_view(&out);
    return bytes_status(&out, err);
}
