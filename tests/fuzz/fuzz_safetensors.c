/* A safetensors file. Its tensors must have distinct names, and cover its data. */
#include "store/tensors/formats/metadata.h"
#include "store/tensors/formats/safetensors.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct file_header header;
    struct bytes warnings = {0};
    struct view merged;
    enum status status = safetensors_read_header(fuzz_file(arena, input), input.size, arena,
                                                 &header, &warnings, &err);
    bytes_close(&warnings);
    if (!fuzz_accepted(status, STATUS_BAD_FILE, &err))
        return false;
    uint64_t covered;
    memcpy(&covered, input.data, sizeof covered);
    covered += sizeof covered;
    for (size_t i = 0; i < header.count; i++) {
        check_tensor(&header.tensors[i], input.size);
        FUZZ_CHECK(!i || view_compare(header.tensors[i - 1].name, header.tensors[i].name) < 0);
        covered += header.tensors[i].bytes;
    }
    FUZZ_CHECK(covered == input.size);
    check_metadata(header.metadata);
    FUZZ_MUST(metadata_merge(&header.metadata, 1, arena, &merged, &err));
    check_metadata(merged);
    return true;
}
