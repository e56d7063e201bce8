/* A GGUF file. Whatever it lists lies within it, and both kinds of kernel dequantise it alike. */
#include "store/tensors/formats/gguf.h"
#include "store/tensors/read/decoder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

static struct view dequantised(int fd, const struct tensor *tensor, enum kernels kernels,
                               struct arena *arena)
{
    struct error err;
    struct decoder_reader reader = {.fds = {fd}};
    FUZZ_MUST(decoder_build(&(struct scaling){{tensor}}, dtype_f32(), kernels, arena,
                            &reader.decoder, &err));
    size_t size = reader.decoder->values.bytes;
    char *values = arena_alloc(arena, size);
    FUZZ_MUST(decoder_read(&reader, 0, size, values, &err));
    return (struct view){values, size};
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct file_header header;
    int fd = fuzz_file(arena, input);
    if (!fuzz_accepted(gguf_read_header(fd, input.size, arena, &header, NULL, &err),
                       STATUS_BAD_FILE, &err))
        return false;
    check_metadata(header.metadata);
    for (const struct tensor *tensor = header.tensors; tensor < header.tensors + header.count;
         tensor++) {
        check_tensor(tensor, input.size);
        FUZZ_CHECK(header.text.size <= tensor->start);
        FUZZ_CHECK(tensor == header.tensors || view_compare(tensor[-1].name, tensor->name) < 0);
        if (tensor->dtype->unpack && tensor->bytes)
            FUZZ_CHECK(view_equals(dequantised(fd, tensor, KERNELS_PORTABLE, arena),
                                   dequantised(fd, tensor, kernels_best(), arena)));
    }
    return true;
}
