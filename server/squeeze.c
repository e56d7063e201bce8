/* Compresses the replies that are text, for clients that ask. It is a courtesy: a reply that finds
 * no memory for it goes out as it is. */
#include "server/compressor.h"
#include "server/internal.h"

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
static enum encoding negotiate(struct request *req, const char *content_type, uint64_t size)
{
    if (!req->match.route || req->match.route->is_quick || size < LEAST_BYTES ||
        !is_text(content_type))
        return ENCODING_NONE;
    reply_vary(req, "Accept-Encoding");
    return req->conditions.range ? ENCODING_NONE
                                 : encoding_choose(request_header(req, "Accept-Encoding"));
}

static bool pool_can_spare(struct pool *pool, size_t bytes)
{
    struct pool_stats stats = pool_stats(pool);
    return stats.used_bytes + bytes <= stats.cap_bytes / 2;
}

/* `out` is as large as the body, which is left alone unless it shrinks. */
static bool compress_whole(struct request *req, enum encoding encoding, struct view *body,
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
    reply_header(req, "Content-Encoding", encoding_name(encoding));
    struct header *etag = reply_find_header(req, "ETag");
    if (etag && etag->value.data[0] == '"')
        reply_change_header(req, etag, arena_printf(&req->arena, "W/%s", etag->value.data));
    return true;
}

struct view squeeze_constant(struct request *req, const char *content_type, struct view body)
{
    enum encoding encoding = negotiate(req, content_type, body.size);
    char *out = encoding ? arena_alloc(&req->arena, body.size) : NULL;
    if (out)
        compress_whole(req, encoding, &body, out);
    return body;
}

struct view squeeze_body(struct request *req, const char *content_type)
{
    struct pooled_bytes *pooled = &req->reply.body;
    struct view body = bytes_view(&pooled->bytes);
    enum encoding encoding = negotiate(req, content_type, body.size);
    struct pool *pool = req->server->pool;
    if (!encoding || !pool_can_spare(pool, body.size))
        return body;
    struct buffer *packed = pool_take(pool, body.size);
    if (packed && compress_whole(req, encoding, &body, packed->data)) {
        pooled_bytes_close(pooled);
        *pooled = (struct pooled_bytes){.pool = pool, .buffer = packed};
    } else {
        pool_give(pool, packed);
    }
    return body;
}

struct squeezer {
    struct compressor compressor;
    struct pool *pool;
    struct stream source;
    uint64_t offset;
    bool drained;
    struct view input; /* the unused part of `buffer` */
    char buffer[INPUT_BYTES];
};

static void close_squeezer(void *state)
{
    struct squeezer *squeezer = state;
    compressor_close(&squeezer->compressor);
    pool_refund(squeezer->pool, STREAM_BYTES);
}

static enum status refill(struct squeezer *squeezer, struct error *err)
{
    const struct stream *source = &squeezer->source;
    uint64_t left = source->size - squeezer->offset;
    size_t wanted = left < INPUT_BYTES ? left : INPUT_BYTES, size = wanted;
    TRY(source->read(source->state, squeezer->offset, squeezer->buffer, &size, err));
    if (size < wanted && source->size != STREAM_SIZE_UNKNOWN)
        return error_ended_early(err);
    squeezer->input = (struct view){squeezer->buffer, size};
    squeezer->offset += size;
    squeezer->drained = size < wanted || size == left;
    return STATUS_OK;
}

static enum status read_squeezed(void *state, uint64_t offset, char *out, size_t *size,
                                 struct error *err)
{
    struct squeezer *squeezer = state;
    size_t done = 0;
    (void)offset;
    while (done < *size && !squeezer->compressor.ended) {
        size_t made = *size - done;
        if (!squeezer->input.size && !squeezer->drained)
            TRY(refill(squeezer, err));
        TRY(compressor_step(&squeezer->compressor, &squeezer->input, squeezer->drained, out + done,
                            &made, err));
        done += made;
    }
    *size = done;
    return STATUS_OK;
}

enum status squeeze_stream(struct request *req, struct stream *stream, struct error *err)
{
    enum encoding encoding = negotiate(req, stream->content_type, stream->size);
    struct pool *pool = req->server->pool;
    if (!encoding || !pool_can_spare(pool, STREAM_BYTES))
        return STATUS_OK;
    struct squeezer *squeezer = arena_alloc(&req->arena, sizeof *squeezer);
    const char *name = encoding_name(encoding);
    const char *etag = stream->etag ? arena_printf(&req->arena, "%s-%s", stream->etag, name) : NULL;
    if (!squeezer || (stream->etag && !etag) || !pool_charge(pool, STREAM_BYTES))
        return STATUS_OK;
    memset(squeezer, 0, offsetof(struct squeezer, buffer));
    squeezer->pool = pool;
    squeezer->source = *stream;
    TRY(arena_defer(&req->arena, close_squeezer, squeezer, err));
    TRY(compressor_open(encoding, stream->size, &squeezer->compressor, err));
    reply_header(req, "Content-Encoding", name);
    *stream =
        (struct stream){stream->content_type, STREAM_SIZE_UNKNOWN, etag, read_squeezed, squeezer};
    return STATUS_OK;
}
