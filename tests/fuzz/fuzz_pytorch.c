/* A PyTorch file, or a bare pickle, which is given storages as if it lay in a file. Whatever is
 * listed lies within the file, and its ends can be read. */
#include "store/tensors/formats/pytorch.h"
#include "store/tensors/formats/torch_state.h"
#include "store/tensors/read/gather.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tensor_checks.h"

#include <unistd.h>

enum { BARE_FILE_BYTES = 1 << 20, READ_ELEMENTS = 256, READ_TENSORS = 64 };

static enum status read_bare_pickle(struct view text, struct arena *arena,
                                    struct file_header *header, struct bytes *warnings,
                                    struct error *err)
{
    struct pickle pickle;
    struct torch_storages storages;
    TRY(pickle_parse(text, arena, &pickle, err));
    FUZZ_CHECK(pickle.size <= text.size);
    TRY(torch_storages_list(&pickle, arena, &storages, err));
    for (size_t i = 0; i < storages.count; i++) {
        if (storages.at[i].bytes > BARE_FILE_BYTES)
            return error_set(err, STATUS_BAD_FILE, "a storage is too large");
        storages.at[i].start = BARE_FILE_BYTES - storages.at[i].bytes;
    }
    return torch_state_list(&pickle, &storages, arena, header, warnings, err);
}

static void read_ends(int fd, const struct tensor *tensor, struct arena *arena)
{
    struct error err;
    struct layout layout;
    struct gather_source source = {fd, tensor->start, tensor->dtype->bits == 4};
    unsigned width = layout_units_per_element(tensor->dtype);
    uint64_t all = shape_elements(tensor->shape), count = all < READ_ELEMENTS ? all : READ_ELEMENTS;
    char *out = fuzz_alloc(arena, count * width);
    FUZZ_MUST(layout_of_tensor(tensor, arena, &layout, &err));
    FUZZ_MUST(layout_flatten(&layout, width, arena, &err));
    FUZZ_MUST(gather(&source, &layout, 0, count * width, out, &err));
    FUZZ_MUST(gather(&source, &layout, (all - count) * width, count * width, out, &err));
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct file_header header = {0};
    struct bytes warnings = {0};
    int fd = fuzz_file(arena, input);
    bool is_bare = view_starts_with(input, view_of("\x80")) && !pytorch_has_magic(input);
    uint64_t size = is_bare ? BARE_FILE_BYTES : input.size;
    FUZZ_CHECK(!ftruncate(fd, (off_t)size));
    enum status status = is_bare ? read_bare_pickle(input, arena, &header, &warnings, &err)
                                 : pytorch_read_header(fd, size, arena, &header, &warnings, &err);
    bytes_close(&warnings);
    if (!fuzz_accepted(status, STATUS_BAD_FILE, &err))
        return false;
    for (size_t i = 0; i < header.count; i++) {
        const struct tensor *tensor = &header.tensors[i];
        check_tensor(tensor, size);
        FUZZ_CHECK(!i || view_compare(tensor[-1].name, tensor->name) < 0);
        if (tensor->bytes && i < READ_TENSORS)
            read_ends(fd, tensor, arena);
    }
    return true;
}
