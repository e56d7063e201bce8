#include "store/tensors/impostor.h"

#define MAGIC(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static const char CONVERT[] = "convert it to safetensors; renaming it is not enough";
static const char DOWNLOAD[] = "the download failed; check its address and any access token";

static const struct impostor {
    struct view magic;
    const char *kind;
    const char *advice;
} IMPOSTORS[] = {
    {MAGIC("version https://git-lfs"), "a git-lfs pointer", "fetch the file with `git lfs pull`"},
    {MAGIC("<"), "an HTML page or XML message", DOWNLOAD},
    {MAGIC("{\"error\""), "a server's error message", DOWNLOAD},
    {MAGIC("PK\3\4"), "a zip archive, such as a PyTorch checkpoint", CONVERT},
    {MAGIC("\x80\2"), "a Python pickle", CONVERT},
    {MAGIC("\x80\3"), "a Python pickle", CONVERT},
    {MAGIC("\x80\4"), "a Python pickle", CONVERT},
    {MAGIC("\x80\5"), "a Python pickle", CONVERT},
    {MAGIC("GGUF"), "a GGUF model", CONVERT},
    {MAGIC("\x89HDF"), "an HDF5 file", CONVERT},
    {MAGIC("\x93NUMPY"), "a NumPy array", "give it the suffix .npy"},
    {MAGIC("\x1f\x8b"), "compressed with gzip", "decompress it, as tensors are read in place"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd",
     "decompress it, as tensors are read in place"},
    {MAGIC("\0\0\0\0\0\0\0\0"), "blank at its start", "was the download left unfinished?"},
};

enum status impostor_check(struct view start, struct error *err)
{
    if (!start.size)
        return error_set(err, STATUS_BAD_FILE, "the file is empty; was the download cut short?");
    if (view_starts_with(start, view_of("\xEF\xBB\xBF")))
        start = view_after(start, 3);
    start = view_trim(start);
    for (size_t i = 0; i < COUNT_OF(IMPOSTORS); i++)
        if (view_starts_with(start, IMPOSTORS[i].magic))
            return error_set(err, STATUS_BAD_FILE, "the file is %s: %s", IMPOSTORS[i].kind,
                             IMPOSTORS[i].advice);
    return STATUS_OK;
}
