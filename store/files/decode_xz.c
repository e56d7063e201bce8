/* xz, as a row of the table of compressions. */
#include "store/files/compression.h"

#include <inttypes.h>
#include <lzma.h>
#include <stdlib.h>

enum { MAX_DECODER_MIB = 130 }; /* twice what `xz -9` needs */

static bool has_magic(struct view start)
{
    return view_starts_with(start, view_of("\xFD\x37zXZ"));
}

static void *open_decoder(void)
{
    return calloc(1, sizeof(lzma_stream));
}

static void close_decoder(void *decoder)
{
    lzma_end(decoder);
    free(decoder);
}

/* Each stream is started anew, since LZMA_CONCATENATED would not tell where one ends. */
static enum status decode(void *decoder, struct compressed_input *input, char *out, size_t *size,
                          struct error *err)
{
    lzma_stream *xz = decoder;
    if (!compressed_input_skip_padding(input)) {
        *size = 0;
        return STATUS_OK;
    }
    if (!input->in_member && lzma_stream_decoder(xz, (uint64_t)MAX_DECODER_MIB << 20, 0) != LZMA_OK)
        return error_no_memory(err);
    xz->next_in = (const uint8_t *)input->rest.data;
    xz->avail_in = input->rest.size;
    xz->next_out = (uint8_t *)out;
    xz->avail_out = *size;
    lzma_ret code = lzma_code(xz, LZMA_RUN);
    *size -= xz->avail_out;
    input->rest = view_after(input->rest, input->rest.size - xz->avail_in);
    input->in_member = code != LZMA_STREAM_END;
    if (code == LZMA_MEM_ERROR)
        return error_no_memory(err);
    if (code == LZMA_MEMLIMIT_ERROR)
        return error_set(err, STATUS_BAD_FILE,
                         "the xz data needs more than %d MiB to decompress; compress it with -9 "
                         "or less",
                         MAX_DECODER_MIB);
    if (code != LZMA_OK && code != LZMA_STREAM_END && code != LZMA_BUF_ERROR)
        return error_set(err, STATUS_BAD_FILE, "the xz data is damaged near byte %" PRIu64,
                         compressed_input_offset(input));
    return STATUS_OK;
}

const struct compression COMPRESSION_XZ = {
    .name = "xz",
    .suffixes = {".xz"},
    .has_magic = has_magic,
    .open = open_decoder,
    .close = close_decoder,
    .decode = decode,
};
