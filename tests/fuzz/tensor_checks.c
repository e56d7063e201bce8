#include "tests/fuzz/tensor_checks.h"

#include "store/json/raw_json.h"
#include "tests/fuzz/fuzz.h"

void check_tensor(const struct tensor *tensor, uint64_t file_size)
{
    const struct dtype *dtype = tensor->dtype;
    uint64_t bits = dtype->block_elements ? 1 : dtype->bits;
    FUZZ_CHECK(tensor->shape.rank <= MAX_RANK);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        FUZZ_CHECK(!__builtin_mul_overflow(bits, tensor->shape.dims[axis], &bits));
    if (dtype->block_elements) {
        FUZZ_CHECK(tensor->shape.dims[tensor->shape.rank - 1] % dtype->block_elements == 0);
        bits = bits / dtype->block_elements * dtype->block_bytes * 8;
    }
    FUZZ_CHECK(bits % 8 == 0 && bits / 8 == tensor->bytes);
    FUZZ_CHECK(tensor->start <= file_size &&
               tensor_end(tensor) - tensor->start <= file_size - tensor->start);
    FUZZ_CHECK(view_is_utf8(tensor->name));
}

void check_metadata(struct view metadata)
{
    struct error err;
    struct raw_json span;
    if (!metadata.size)
        return;
    FUZZ_MUST(raw_json_scan(metadata, STATUS_BAD_FILE, &span, &err));
    FUZZ_CHECK(span.kind == RAW_JSON_OBJECT);
}
