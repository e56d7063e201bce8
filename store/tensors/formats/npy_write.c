/* Writes the header of a .npy file, padded so that the data is aligned. */
#include "store/tensors/formats/npy_write.h"

#include "base/number.h"

enum { ALIGNMENT = 64 };

/* Version 1.0, whose 16-bit length is ample for MAX_RANK axes. */
static const char MAGIC[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};

static void put_head(struct bytes *out, const struct tensor *array)
{
    uint16_t length = 0;
    bytes_put(out, MAGIC, sizeof MAGIC);
    bytes_put(out, &length, sizeof length);
    bytes_printf(out, "{'descr': '%s', 'fortran_order': False, 'shape': (", array->dtype->npy);
    for (size_t axis = 0; axis < array->shape.rank; axis++) {
        bytes_put_text(out, axis ? ", " : "");
        number_put_u64(out, array->shape.dims[axis]);
    }
    bytes_put_text(out, array->shape.rank == 1 ? ",), }" : "), }");
    bytes_printf(out, "%*s\n", (int)(ALIGNMENT - 1 - out->size % ALIGNMENT), "");
    length = (uint16_t)(out->size - sizeof MAGIC - sizeof length);
    if (!out->failed)
        memcpy(out->data + sizeof MAGIC, &length, sizeof length);
}

enum status npy_write_head(const struct tensor *array, struct arena *arena, struct view *head,
                           struct error *err)
{
    struct bytes text = {0};
    if (!array->dtype->npy)
        return error_set(err, STATUS_BAD_REQUEST, "NumPy has no dtype for %s; %sformat=safetensors",
                         array->dtype->name,
                         dtype_is_real(array->dtype) ? "add dtype=F32, or use " : "use ");
    put_head(&text, array);
    *head = (struct view){text.failed ? NULL : arena_copy(arena, bytes_view(&text)), text.size};
    bytes_close(&text);
    return head->data ? STATUS_OK : error_no_memory(err);
}
