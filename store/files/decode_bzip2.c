/* bzip2, as a row of the table of compressions. */
#include "store/files/compression.h"

#include <bzlib.h>
#include <inttypes.h>
#include <stdlib.h>

/* The digit of the block size is followed by the mark of a block, or of the stream's end. Without
 * that, a CON file whose free first line starts "BZh1" would count. */
static bool has_magic(struct view start)
{
    if (start.size < 4 || !view_starts_with(start, view_of("BZh")) || start.data[3] < '1' ||
        start.data[3] > '9')
        return false;
    start = view_after(start, 4);
    return view_starts_with(start, view_of("1AY&SY")) ||
           view_starts_with(start, view_of("\x17rE8P\x90"));
}

static void *open_decoder(void)
{
    return calloc(1, sizeof(bz_stream));
}

/* Ending a stream that is not started does nothing. */
static void close_decoder(void *decoder)
{
    BZ2_bzDecompressEnd(decoder);
    free(decoder);
}

static enum status decode(void *decoder, struct compressed_input *input, char *out, size_t *size,
                          struct error *err)
{
    bz_stream *bzip2 = decoder;
    if (!compressed_input_skip_padding(input)) {
        *size = 0;
        return STATUS_OK;
    }
    if (!input->in_member && BZ2_bzDecompressInit(bzip2, 0, 0) != BZ_OK)
        return error_no_memory(err);
    bzip2->next_in = (char *)input->rest.data;
    bzip2->avail_in = (unsigned)input->rest.size;
    bzip2->next_out = out;
    bzip2->avail_out = (unsigned)(*size < UINT32_MAX ? *size : UINT32_MAX);
    int code = BZ2_bzDecompress(bzip2);
    *size = (size_t)(bzip2->next_out - out);
    input->rest = view_after(input->rest, input->rest.size - bzip2->avail_in);
    input->in_member = code != BZ_STREAM_END;
    if (code == BZ_STREAM_END)
        code = BZ2_bzDecompressEnd(bzip2);
    if (code == BZ_MEM_ERROR)
        return error_no_memory(err);
    if (code != BZ_OK)
        return error_set(err, STATUS_BAD_FILE, "the bzip2 data is damaged near byte %" PRIu64,
                         compressed_input_offset(input));
    return STATUS_OK;
}

const struct compression COMPRESSION_BZIP2 = {
    .name = "bzip2",
    .suffixes = {".bz2"},
    .has_magic = has_magic,
    .open = open_decoder,
    .close = close_decoder,
    .decode = decode,
};
