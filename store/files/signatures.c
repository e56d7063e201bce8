/* The table of the magic numbers of files that slabd does not read, with the advice for each. Those
 * that it does read are in the tables of containers and of compressions. */
#include "store/files/signatures.h"

#include "store/files/compression.h"

#define MAGIC(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

#define CONVERT ": convert it to safetensors; renaming it is not enough"
#define TO_XYZ "; convert it to extended XYZ, as with `ase convert`"
#define AS_PYTORCH ": if it is a PyTorch checkpoint, give it the suffix .pt"
#define DOWNLOAD ": the download failed; check its address and any access token"
#define HTML_PAGE "an HTML page; download the raw file instead"

/* A verdict follows "the file is ". Without one, the row does not apply to that kind of file. */
static const struct signature {
    struct view magic;
    const char *for_model;
    const char *for_frames;
    bool in_any_case;
    bool is_failed_download;
} SIGNATURES[] = {
    {MAGIC("version https://git-lfs"),
     .for_model = "a git-lfs pointer: fetch the file with `git lfs pull`",
     .for_frames = "a git-lfs pointer; fetch its data with git lfs pull",
     .is_failed_download = true},
    {MAGIC("<"), .for_model = "an HTML page or XML message" DOWNLOAD, .is_failed_download = true},
    {MAGIC("<!doctype html"), .for_frames = HTML_PAGE, .in_any_case = true},
    {MAGIC("<html"), .for_frames = HTML_PAGE, .in_any_case = true},
    {MAGIC("{\"error\""), .for_model = "a server's error message" DOWNLOAD,
     .is_failed_download = true},
    {MAGIC("PK\3\4"), .for_model = "a zip archive" AS_PYTORCH,
     .for_frames = "a zip archive; unpack it first"},
    {MAGIC("BZh"), .for_frames = "bzip2 data that is cut short or damaged at its start"},
    {MAGIC("\x80\2"), .for_model = "a Python pickle" AS_PYTORCH},
    {MAGIC("\x80\3"), .for_model = "a Python pickle" AS_PYTORCH},
    {MAGIC("\x80\4"), .for_model = "a Python pickle" AS_PYTORCH},
    {MAGIC("\x80\5"), .for_model = "a Python pickle" AS_PYTORCH},
    {MAGIC("GGUF"), .for_model = "a GGUF model: give it the suffix .gguf"},
    {MAGIC("\x89HDF"), .for_model = "an HDF5 file" CONVERT, .for_frames = "an HDF5 file" TO_XYZ},
    {MAGIC("CDF\1"), .for_frames = "NetCDF, such as an AMBER trajectory" TO_XYZ},
    {MAGIC("CDF\2"), .for_frames = "NetCDF, such as an AMBER trajectory" TO_XYZ},
    {MAGIC("T\0\0\0CORD"), .for_frames = "a DCD trajectory" TO_XYZ},
    {MAGIC("\0\0\7\xCB"), .for_frames = "a GROMACS .xtc trajectory" TO_XYZ},
    {MAGIC("\0\0\7\xC9"), .for_frames = "a GROMACS .trr trajectory" TO_XYZ},
    {MAGIC("PickleTrajectory"), .for_frames = "a trajectory in ASE's old pickle format" TO_XYZ},
    {MAGIC("- of UlmASE-Traj"), .for_frames = "an ASE trajectory; give it the suffix .traj"},
    {MAGIC("SQLite format 3"),
     .for_frames = "an SQLite database; if it is ASE's, give it the suffix .db"},
    {MAGIC("ITEM: "),
     .for_frames = "a LAMMPS dump; it must start with ITEM: TIMESTEP, and have the suffix .dump"},
    {MAGIC("vasp."), .for_frames = "VASP's OUTCAR; give it that name"},
    {MAGIC(NPY_MAGIC), .for_model = "a NumPy array: give it the suffix .npy"},
    {MAGIC("\xFF\xFE"),
     .for_frames = "UTF-32 or faulty UTF-16 text; convert it to UTF-8, as with iconv"},
    {MAGIC("\xFE\xFF"), .for_frames = "UTF-16 text; convert it to UTF-8, as with iconv"},
    {MAGIC("\0\0\0\0\0\0\0\0"),
     .for_model = "blank at its start: was the download left unfinished?"},
};

/* Text may have a byte-order mark and blanks before what tells its kind. */
static bool matches(const struct signature *signature, struct view start)
{
    if (view_starts_with(start, view_of(BYTE_ORDER_MARK)))
        start = view_after(start, strlen(BYTE_ORDER_MARK));
    start = view_trim(start);
    if (start.size < signature->magic.size)
        return false;
    start.size = signature->magic.size;
    return signature->in_any_case ? view_is_any_case(start, signature->magic.data)
                                  : view_equals(start, signature->magic);
}

bool signature_is_failed_download(struct view start)
{
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (SIGNATURES[i].is_failed_download && matches(&SIGNATURES[i], start))
            return true;
    return false;
}

enum status signature_check_model(struct view start, struct error *err)
{
    if (!start.size)
        return error_set(err, STATUS_BAD_FILE, "the file is empty; was the download cut short?");
    const struct compression *compression = compression_find_by_magic(start);
    if (compression)
        return error_set(
            err, STATUS_BAD_FILE,
            "the file is compressed with %s: decompress it, as tensors are read in place",
            compression->name);
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (SIGNATURES[i].for_model && matches(&SIGNATURES[i], start))
            return error_set(err, STATUS_BAD_FILE, "the file is %s", SIGNATURES[i].for_model);
    return STATUS_OK;
}

enum status signature_check_frames(struct view start, struct error *err)
{
    const struct compression *compression = compression_find_by_magic(start);
    if (compression)
        return error_at_line(err, 1,
                             "the file is %s data inside compressed data; compress it only once",
                             compression->name);
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (SIGNATURES[i].for_frames && matches(&SIGNATURES[i], start))
            return error_at_line(err, 1, "the file is %s", SIGNATURES[i].for_frames);
    return STATUS_OK;
}
