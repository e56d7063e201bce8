/* gzip, as a row of the table of compressions. */
#include "store/files/compression.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

enum { GZIP_WINDOW = MAX_WBITS + 16 }; /* how zlib is told to expect gzip's header */

static bool has_magic(struct view start)
{
    return view_starts_with(start, view_of("\x1f\x8b"));
}

static void *open_decoder(void)
{
    z_stream *gzip = calloc(1, sizeof *gzip);
    if (gzip && inflateInit2(gzip, GZIP_WINDOW) != Z_OK) {
        free(gzip);
        return NULL;
    }
    return gzip;
}

static void close_decoder(void *decoder)
{
    inflateEnd(decoder);
    free(decoder);
}

static enum status decode(void *decoder, struct compressed_input *input, char *out, size_t *size,
                          struct error *err)
{
    z_stream *gzip = decoder;
    input->in_member = compressed_input_skip_padding(input);
    gzip->next_in = (Bytef *)input->rest.data;
    gzip->avail_in = (uInt)input->rest.size;
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)(*size < UINT32_MAX ? *size : UINT32_MAX);
    int code = inflate(gzip, Z_NO_FLUSH);
    *size = (size_t)((char *)gzip->next_out - out);
    input->rest = view_after(input->rest, input->rest.size - gzip->avail_in);
    if (code == Z_STREAM_END) {
        input->in_member = false;
        code = inflateReset(gzip);
    }
    if (code == Z_MEM_ERROR)
        return error_no_memory(err);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return error_set(err, STATUS_BAD_FILE, "the gzip data is damaged near byte %" PRIu64 ": %s",
                         compressed_input_offset(input), gzip->msg ? gzip->msg : zError(code));
    return STATUS_OK;
}

const struct compression COMPRESSION_GZIP = {
    .name = "gzip",
    .suffixes = {".gz"},
    .has_magic = has_magic,
    .open = open_decoder,
    .close = close_decoder,
    .decode = decode,
};
