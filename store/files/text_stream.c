/* Passes a file's bytes through the two steps that make text of them; either may do nothing.
 *
 *     file -> buffer -> decompress -> raw -> recode -> ahead -> the caller
 *
 * Text that needs no recoding is decompressed straight into the caller's memory. */
#include "store/files/text_stream.h"

#include "base/file.h"
#include "store/files/compression.h"
#include "store/files/encoding.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INPUT_BYTES = 128 * 1024, ANY_RATIO_BYTES = 128 << 20 };

struct text_stream {
    int fd;
    uint64_t size;
    struct compressed_input input;         /* it views `buffer` */
    const struct compression *compression; /* NULL for a plain file */
    void *decoder;
    struct inflation_limits limits;
    uint64_t inflated;
    struct recoder recoder;
    struct bytes raw;   /* decompressed, but still in the file's encoding */
    struct bytes ahead; /* text that is not yet handed out, from `ahead_at` on */
    size_t ahead_at;
    char buffer[INPUT_BYTES];
};

enum status text_stream_is_needed(int fd, uint64_t size, bool *packed, struct error *err)
{
    char first[ENCODING_SNIFF_BYTES];
    struct view start = {first, size < sizeof first ? size : sizeof first};
    TRY(file_read(fd, 0, first, start.size, err));
    *packed = compression_find_by_magic(start) || encoding_of(start);
    return STATUS_OK;
}

static enum status refill(struct text_stream *stream, struct error *err)
{
    uint64_t left = stream->size - stream->input.end;
    size_t size = left < INPUT_BYTES ? left : INPUT_BYTES;
    TRY(file_read(stream->fd, stream->input.end, stream->buffer, size, err));
    stream->input.end += size;
    stream->input.rest = (struct view){stream->buffer, size};
    return STATUS_OK;
}

void text_stream_close(struct text_stream *stream)
{
    if (!stream)
        return;
    if (stream->decoder)
        stream->compression->close(stream->decoder);
    recoder_close(&stream->recoder);
    bytes_close(&stream->raw);
    bytes_close(&stream->ahead);
    free(stream);
}

uint64_t text_stream_offset(const struct text_stream *stream)
{
    return compressed_input_offset(&stream->input);
}

void text_stream_limit(struct text_stream *stream, struct inflation_limits limits)
{
    stream->limits = limits;
}

bool text_stream_was_cut(const struct text_stream *stream)
{
    return stream->input.in_member || stream->recoder.pending.size;
}

unsigned text_stream_encoding(const struct text_stream *stream)
{
    return stream->recoder.encoding;
}

/* Makes at most `*size` bytes, and says in `*size` how many it made. */
static enum status decode(struct text_stream *stream, char *out, size_t *size, struct error *err)
{
    struct compressed_input *input = &stream->input;
    if (stream->compression)
        return stream->compression->decode(stream->decoder, input, out, size, err);
    if (*size > input->rest.size)
        *size = input->rest.size;
    memcpy(out, input->rest.data, *size);
    input->rest = view_after(input->rest, *size);
    return STATUS_OK;
}

enum status inflation_check(struct inflation_limits limits, uint64_t made, uint64_t used,
                            struct error *err)
{
    if (limits.most_bytes && made > limits.most_bytes)
        return error_set(err, STATUS_TOO_LARGE,
                         "the file holds more than %" PRIu64
                         " bytes of text; split it, decompress it first, or raise --max-inflated",
                         limits.most_bytes);
    if (limits.most_ratio && made > ANY_RATIO_BYTES && made / limits.most_ratio > used)
        return error_set(err, STATUS_TOO_LARGE,
                         "the data grows more than %u times, far more than frames do; "
                         "if it is sound, decompress it first or raise --max-inflation",
                         limits.most_ratio);
    return STATUS_OK;
}

/* Appends to `text` until it has `size` bytes, or the file ends. */
static enum status unpack(struct text_stream *stream, size_t size, struct bytes *text,
                          struct error *err)
{
    if (!bytes_reserve(text, size))
        return error_no_memory(err);
    while (text->size < size) {
        if (!stream->input.rest.size)
            TRY(refill(stream, err));
        bool had_input = stream->input.rest.size > 0;
        char *out = text->data + text->size;
        size_t made = size - text->size;
        TRY(decode(stream, out, &made, err));
        text->size += made;
        stream->inflated += made;
        if (stream->compression)
            TRY(inflation_check(stream->limits, stream->inflated, text_stream_offset(stream), err));
        if (!made && !had_input)
            break;
    }
    return STATUS_OK;
}

static enum status start(struct text_stream *stream, struct error *err)
{
    TRY(refill(stream, err));
    stream->compression = compression_find_by_magic(stream->input.rest);
    if (stream->compression) {
        stream->decoder = stream->compression->open();
        if (!stream->decoder)
            return error_no_memory(err);
    }
    TRY(unpack(stream, ENCODING_SNIFF_BYTES, &stream->raw, err));
    stream->recoder.encoding = encoding_of(bytes_view(&stream->raw));
    return recoder_convert(&stream->recoder, bytes_view(&stream->raw), &stream->ahead, err);
}

enum status text_stream_open(int fd, uint64_t size, struct text_stream **stream, struct error *err)
{
    *stream = calloc(1, sizeof **stream);
    if (!*stream)
        return error_no_memory(err);
    (*stream)->fd = fd;
    (*stream)->size = size;
    enum status status = start(*stream, err);
    if (status != STATUS_OK) {
        text_stream_close(*stream);
        *stream = NULL;
    }
    return status;
}

enum status text_stream_read(struct text_stream *stream, size_t size, struct bytes *text,
                             struct error *err)
{
    bytes_clear(text);
    for (;;) {
        struct view ahead = view_after(bytes_view(&stream->ahead), stream->ahead_at);
        size_t count = ahead.size < size - text->size ? ahead.size : size - text->size;
        bytes_put(text, ahead.data, count);
        stream->ahead_at += count;
        TRY(bytes_status(text, err));
        if (!stream->recoder.encoding)
            return unpack(stream, size, text, err);
        if (text->size == size)
            return STATUS_OK;
        stream->raw.size = stream->ahead.size = stream->ahead_at = 0;
        TRY(unpack(stream, INPUT_BYTES, &stream->raw, err));
        if (!stream->raw.size)
            return STATUS_OK;
        TRY(recoder_convert(&stream->recoder, bytes_view(&stream->raw), &stream->ahead, err));
    }
}
