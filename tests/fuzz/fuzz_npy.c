/* A .npy file. */
#include "store/tensors/formats/npy_read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct file_header header;
    struct bytes warnings = {0};
    enum status status =
        npy_read_header(fuzz_file(arena, input), input.size, arena, &header, &warnings, &err);
    bytes_close(&warnings);
    if (!fuzz_accepted(status, STATUS_BAD_FILE, &err))
        return false;
    check_tensor(header.tensors, input.size);
    FUZZ_CHECK(header.text.size <= header.tensors->start);
    return true;
}
