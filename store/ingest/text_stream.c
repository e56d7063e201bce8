#include "store/ingest/text_stream.h"

#include "base/file.h"
#include "store/frames/coding.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { INPUT_BYTES = 128 * 1024, MAGIC_BYTES = 4, GZIP_WINDOW = MAX_WBITS + 16 };
enum { ANY_RATIO_BYTES = 128 << 20 };
enum packing { PLAIN, GZIP, ZSTD };

struct text_stream {
    int fd;
    uint64_t size;
    uint64_t offset; /* of the first byte after `input` */
    enum packing packing;
    struct inflation limits;
    uint64_t inflated;
    bool in_member;
    bool has_gzip;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    struct recoder recoder;
    struct bytes raw;
    struct bytes ahead; /* text that is not yet handed out, from `ahead_at` on */
    size_t ahead_at;
    struct view input; /* the unused part of `buffer` */
    char buffer[INPUT_BYTES];
};

static enum packing packing_of(struct view start)
{
    uint32_t magic = 0;
    if (view_starts_with(start, view_of("\x1f\x8b")))
        return GZIP;
    if (start.size >= MAGIC_BYTES)
        memcpy(&magic, start.data, MAGIC_BYTES);
    bool skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return magic == ZSTD_MAGICNUMBER || skippable ? ZSTD : PLAIN;
}

enum status text_is_packed(int fd, uint64_t size, bool *packed, struct error *err)
{
    char first[CODING_SNIFF_BYTES];
    struct view start = {first, size < sizeof first ? size : sizeof first};
    TRY(file_read(fd, 0, first, start.size, err));
    *packed = packing_of(start) != PLAIN || coding_of(start);
    return STATUS_OK;
}

static enum status refill(struct text_stream *stream, struct error *err)
{
    uint64_t left = stream->size - stream->offset;
    size_t size = left < INPUT_BYTES ? left : INPUT_BYTES;
    TRY(file_read(stream->fd, stream->offset, stream->buffer, size, err));
    stream->offset += size;
    stream->input = (struct view){stream->buffer, size};
    return STATUS_OK;
}

void text_stream_close(struct text_stream *stream)
{
    if (!stream)
        return;
    if (stream->has_gzip)
        inflateEnd(&stream->gzip);
    ZSTD_freeDCtx(stream->zstd);
    recoder_close(&stream->recoder);
    bytes_close(&stream->raw);
    bytes_close(&stream->ahead);
    free(stream);
}

uint64_t text_stream_offset(const struct text_stream *stream)
{
    return stream->offset - stream->input.size;
}

void text_stream_limit(struct text_stream *stream, struct inflation limits)
{
    stream->limits = limits;
}

bool text_stream_was_cut(const struct text_stream *stream)
{
    return stream->in_member || stream->recoder.pending.size;
}

unsigned text_stream_coding(const struct text_stream *stream)
{
    return stream->recoder.coding;
}

/* Each step makes at most `*size` bytes, and says in `*size` how many it made. */
static enum status step_plain(struct text_stream *stream, char *out, size_t *size)
{
    *size = *size < stream->input.size ? *size : stream->input.size;
    memcpy(out, stream->input.data, *size);
    stream->input = view_after(stream->input, *size);
    return STATUS_OK;
}

static enum status step_gzip(struct text_stream *stream, char *out, size_t *size, struct error *err)
{
    z_stream *gzip = &stream->gzip;
    /* Tapes and archives pad a gzip file with zeros. */
    while (!stream->in_member && stream->input.size && !stream->input.data[0])
        stream->input = view_after(stream->input, 1);
    stream->in_member |= stream->input.size > 0;
    gzip->next_in = (Bytef *)stream->input.data;
    gzip->avail_in = (uInt)stream->input.size;
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)(*size < UINT32_MAX ? *size : UINT32_MAX);
    int code = inflate(gzip, Z_NO_FLUSH);
    *size = (size_t)((char *)gzip->next_out - out);
    stream->input = view_after(stream->input, stream->input.size - gzip->avail_in);
    if (code == Z_STREAM_END) {
        stream->in_member = false;
        code = inflateReset(gzip);
    }
    if (code == Z_MEM_ERROR)
        return error_no_memory(err);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return error_set(err, STATUS_BAD_FILE, "the gzip data is damaged near byte %" PRIu64 ": %s",
                         text_stream_offset(stream), gzip->msg ? gzip->msg : zError(code));
    return STATUS_OK;
}

static enum status step_zstd(struct text_stream *stream, char *out, size_t *size, struct error *err)
{
    ZSTD_inBuffer from = {stream->input.data, stream->input.size, 0};
    ZSTD_outBuffer to = {out, *size, 0};
    size_t code = ZSTD_decompressStream(stream->zstd, &to, &from);
    *size = to.pos;
    stream->input = view_after(stream->input, from.pos);
    if (from.pos || to.pos)
        stream->in_member = code != 0;
    if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
        return error_no_memory(err);
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge)
        return error_set(err, STATUS_BAD_FILE,
                         "the zstd data needs a window above 128 MiB; compress it with --long=27 "
                         "or less");
    if (ZSTD_isError(code))
        return error_set(err, STATUS_BAD_FILE, "the zstd data is damaged near byte %" PRIu64 ": %s",
                         text_stream_offset(stream), ZSTD_getErrorName(code));
    return STATUS_OK;
}

static enum status check_growth(const struct text_stream *stream, struct error *err)
{
    struct inflation limits = stream->limits;
    if (stream->packing == PLAIN)
        return STATUS_OK;
    if (limits.most_bytes && stream->inflated > limits.most_bytes)
        return error_set(err, STATUS_TOO_LARGE,
                         "the compressed data holds more than %" PRIu64
                         " bytes of text; split it, decompress it first, or raise --max-inflated",
                         limits.most_bytes);
    if (limits.most_ratio && stream->inflated > ANY_RATIO_BYTES &&
        stream->inflated / limits.most_ratio > text_stream_offset(stream))
        return error_set(err, STATUS_TOO_LARGE,
                         "the compressed data grows more than %u times, far more than frames do; "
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
        if (!stream->input.size)
            TRY(refill(stream, err));
        bool had_input = stream->input.size > 0;
        char *out = text->data + text->size;
        size_t made = size - text->size;
        TRY(stream->packing == GZIP   ? step_gzip(stream, out, &made, err)
            : stream->packing == ZSTD ? step_zstd(stream, out, &made, err)
                                      : step_plain(stream, out, &made));
        text->size += made;
        stream->inflated += made;
        TRY(check_growth(stream, err));
        if (!made && !had_input)
            break;
    }
    return STATUS_OK;
}

static enum status start(struct text_stream *stream, struct error *err)
{
    TRY(refill(stream, err));
    stream->packing = packing_of(stream->input);
    if (stream->packing == GZIP)
        stream->has_gzip = inflateInit2(&stream->gzip, GZIP_WINDOW) == Z_OK;
    if (stream->packing == ZSTD)
        stream->zstd = ZSTD_createDCtx();
    bool ready = stream->packing == PLAIN || stream->has_gzip || stream->zstd;
    if (!ready)
        return error_no_memory(err);
    TRY(unpack(stream, CODING_SNIFF_BYTES, &stream->raw, err));
    stream->recoder.coding = coding_of(bytes_view(&stream->raw));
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
        if (!stream->recoder.coding)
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
