/* A .npy file. */
#include "store/tensors/npy_reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct view text;
    struct tensor tensor;
    struct bytes warnings = {0};
    enum status status =
        npy_read(fuzz_file(arena, input), input.size, arena, &text, &tensor, &warnings, &err);
    bytes_close(&warnings);
    if (!fuzz_accepted(status, STATUS_BAD_FILE, &err))
        return false;
    check_tensor(&tensor, input.size);
    FUZZ_CHECK(text.size <= tensor.start);
    return true;
}
