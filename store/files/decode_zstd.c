/* zstd, as a row of the table of compressions. */
#include "store/files/compression.h"

#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

/* A file may also start with a skippable frame, as pzstd's do. */
static bool has_magic(struct view start)
{
    uint32_t magic;
    if (start.size < sizeof magic)
        return false;
    memcpy(&magic, start.data, sizeof magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void *open_decoder(void)
{
    return ZSTD_createDCtx();
}

static void close_decoder(void *decoder)
{
    ZSTD_freeDCtx(decoder);
}

static enum status decode(void *decoder, struct compressed_input *input, char *out, size_t *size,
                          struct error *err)
{
    ZSTD_inBuffer from = {input->rest.data, input->rest.size, 0};
    ZSTD_outBuffer to = {out, *size, 0};
    size_t code = ZSTD_decompressStream(decoder, &to, &from);
    *size = to.pos;
    input->rest = view_after(input->rest, from.pos);
    if (from.pos || to.pos)
        input->in_member = code != 0;
    if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
        return error_no_memory(err);
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge)
        return error_set(err, STATUS_BAD_FILE,
                         "the zstd data needs a window above 128 MiB; compress it with --long=27 "
                         "or less");
    if (ZSTD_isError(code))
        return error_set(err, STATUS_BAD_FILE, "the zstd data is damaged near byte %" PRIu64 ": %s",
                         compressed_input_offset(input), ZSTD_getErrorName(code));
    return STATUS_OK;
}

const struct compression COMPRESSION_ZSTD = {
    .name = "zstd",
    .suffixes = {".zst", ".zstd"},
    .has_magic = has_magic,
    .open = open_decoder,
    .close = close_decoder,
    .decode = decode,
};
