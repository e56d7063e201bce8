/* Compresses the replies that are text, for clients that ask. It is a courtesy: a reply that finds
 * no memory for it goes out as it is. */
#include "server/compress/compressor.h"
#include "server/request_state.h"

enum { LEAST_BYTES = 1024, INPUT_BYTES = 64 * 1024, STREAM_BYTES = COMPRESSOR_BYTES + INPUT_BYTES };

static bool is_text(const char *content_type)
{
    static const char *const STARTS[] = {"text/", "chemical/", "application/json",
                                         "application/yaml", "image/svg"};
    for (size_t i = 0; content_type && i < COUNT_OF(STARTS); i++)
        if (view_starts_with(view_of(content_type), view_of(STARTS[i])))
            return true;
    return false;
}

/* A quick route is left alone even on a worker, so that its replies do not depend on where they
 * were made. A range counts the plain bytes. */
static enum content_coding negotiate(struct request *req, const char *content_type, uint64_t size)
{
    if (!req->match.route || req->match.route->is_quick || size < LEAST_BYTES ||
        !is_text(content_type))
        return CONTENT_CODING_NONE;
    reply_vary(req, "Accept-Encoding");
    return req->head.conditions.range
               ? CONTENT_CODING_NONE
               : content_coding_choose(request_header(req, "Accept-Encoding"));
}

static bool pool_can_spare(struct pool *pool, size_t bytes)
{
    struct pool_stats stats = pool_stats(pool);
    return stats.used_bytes + bytes <= stats.cap_bytes / 2;
}

/* `out` is as large as the body, which is left alone unless it shrinks. */
static bool compress_whole(struct request *req, enum content_coding encoding, struct view *body,
                           char *out)
{
    struct compressor compressor;
    struct error ignored;
    struct view input = *body;
    size_t size = body->size;
    bool shrank = compressor_open(encoding, body->size, &compressor, &ignored) == STATUS_OK &&
                  compressor_step(&compressor, &input, true, out, &size, &ignored) == STATUS_OK &&
                  compressor.ended;
    compressor_close(&compressor);
    if (!shrank)
        return false;
    *body = (struct view){out, size};
    reply_header(req, "Content-Encoding", content_coding_name(encoding));
    struct http_header *etag = reply_find_header(req, "ETag");
    if (etag && etag->value.data[0] == '"')
        reply_change_header(req, etag, arena_printf(&req->arena, "W/%s", etag->value.data));
    return true;
}

struct view reply_compress_constant(struct request *req, const char *content_type, struct view body)
{
    enum content_coding encoding = negotiate(req, content_type, body.size);
    char *out = encoding ? arena_alloc(&req->arena, body.size) : NULL;
    if (out)
        compress_whole(req, encoding, &body, out);
    return body;
}

struct view reply_compress_body(struct request *req, const char *content_type)
{
    struct pooled_bytes *pooled = &req->reply.body;
    struct view body = bytes_view(&pooled->bytes);
    enum content_coding encoding = negotiate(req, content_type, body.size);
    struct pool *pool = req->environment->pool;
    if (!encoding || !pool_can_spare(pool, body.size))
        return body;
    struct pool_buffer *packed = pool_take(pool, body.size);
    if (packed && compress_whole(req, encoding, &body, packed->data)) {
        pooled_bytes_close(pooled);
        *pooled = (struct pooled_bytes){.pool = pool, .buffer = packed};
    } else {
        pool_give(pool, packed);
    }
    return body;
}

struct compressed_stream {
    struct compressor compressor;
    struct pool *pool;
    struct stream source;
    uint64_t offset;
    bool drained;
    struct view input; /* the unused part of `buffer` */
    char buffer[INPUT_BYTES];
};

static void close_compressed(void *state)
{
    struct compressed_stream *compressed = state;
    compressor_close(&compressed->compressor);
    pool_refund(compressed->pool, STREAM_BYTES);
}

static enum status refill(struct compressed_stream *compressed, struct error *err)
{
    const struct stream *source = &compressed->source;
    uint64_t left = source->size - compressed->offset;
    size_t wanted = left < INPUT_BYTES ? left : INPUT_BYTES, size = wanted;
    TRY(source->read(source->state, compressed->offset, compressed->buffer, &size, err));
    if (size < wanted && source->size != STREAM_SIZE_UNKNOWN)
        return error_ended_early(err);
    compressed->input = (struct view){compressed->buffer, size};
    compressed->offset += size;
    compressed->drained = size < wanted || size == left;
    return STATUS_OK;
}

static enum status read_compressed(void *state, uint64_t offset, char *out, size_t *size,
                                   struct error *err)
{
    struct compressed_stream *compressed = state;
    size_t done = 0;
    (void)offset;
    while (done < *size && !compressed->compressor.ended) {
        size_t made = *size - done;
        if (!compressed->input.size && !compressed->drained)
            TRY(refill(compressed, err));
        TRY(compressor_step(&compressed->compressor, &compressed->input, compressed->drained,
                            out + done, &made, err));
        done += made;
    }
    *size = done;
    return STATUS_OK;
}

enum status reply_compress_stream(struct request *req, struct stream *stream, struct error *err)
{
    enum content_coding encoding = negotiate(req, stream->content_type, stream->size);
    struct pool *pool = req->environment->pool;
    if (!encoding || !pool_can_spare(pool, STREAM_BYTES))
        return STATUS_OK;
    struct compressed_stream *compressed = arena_alloc(&req->arena, sizeof *compressed);
    const char *etag =
        stream->etag ? content_coding_tag(encoding, stream->etag, &req->arena) : NULL;
    if (!compressed || (stream->etag && !etag) || !pool_charge(pool, STREAM_BYTES))
        return STATUS_OK;
    memset(compressed, 0, offsetof(struct compressed_stream, buffer));
    compressed->pool = pool;
    compressed->source = *stream;
    TRY(arena_defer(&req->arena, close_compressed, compressed, err));
    TRY(compressor_open(encoding, stream->size, &compressed->compressor, err));
    reply_header(req, "Content-Encoding", content_coding_name(encoding));
    *stream = (struct stream){stream->content_type, STREAM_SIZE_UNKNOWN, etag, read_compressed,
                              compressed};
    return STATUS_OK;
}
