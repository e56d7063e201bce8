/* Wraps each read of a stream in a snapshot:
 *
 *     first window, in the handler:  read, pin if more is to come, pause
 *     each later window:             resume, read, pause */
#include "api/frames/frame_stream.h"

#include <assert.h>

static void close_stream(void *stream)
{
    pin_close(&((struct frame_stream *)stream)->pin);
}

enum status frame_stream_open(struct request *req, struct frame_reader *reader,
                              struct frame_stream **stream, struct error *err)
{
    if (!(*stream = arena_array(request_arena(req), 1, sizeof **stream)))
        return error_no_memory(err);
    (*stream)->reader = reader;
    return arena_defer(request_arena(req), close_stream, *stream, err);
}

static enum status read_and_pin(struct frame_stream *stream, uint64_t offset, char *out,
                                size_t *size, struct error *err)
{
    const struct stream *source = &stream->source;
    size_t wanted = *size;
    if (stream->pin.is_taken)
        TRY(frame_reader_resume(stream->reader, err));
    assert(stream->reader->catalog->handle);
    TRY(source->read(source->state, offset, out, size, err));
    bool has_ended = *size < wanted || offset + *size == source->size;
    if (has_ended || stream->pin.is_taken)
        return STATUS_OK;
    return pin_take(&stream->pin, stream->reader->store, err);
}

static enum status read_window(void *state, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    struct frame_stream *stream = state;
    enum status status = read_and_pin(stream, offset, out, size, err);
    frame_reader_pause(stream->reader);
    return status;
}

enum status frame_stream_reply(struct request *req, struct frame_stream *stream,
                               const struct stream *source, struct error *err)
{
    stream->source = *source;
    struct stream wrapped = {source->content_type, source->size, source->etag, read_window, stream};
    return reply_stream(req, &wrapped, err);
}
