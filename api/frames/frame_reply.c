/* Reads a reply's format and fields, and sends frames as safetensors or as text. */
#include "api/frames/frame_reply.h"

#include "api/frames/frame_stream.h"
#include "api/frames/pieces.h"
#include "api/frames/trajectories.h"
#include "api/request/context.h"
#include "api/request/query.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/frames/catalog/place_queue.h"
#include "store/frames/formats/frame_format.h"
#include "store/frames/formats/xyz/xyz_normalize.h"
#include "store/frames/select/frame_arrays.h"

#include <assert.h>
#include <inttypes.h>

/* A larger batch is streamed, which is slower but leaves the pool to others. */
enum { MOST_BYTES_UNSTREAMED = 64 << 20 };

enum { BYTES_PER_PLACE = 64 }; /* the place itself, and its share of a batch's plan */

#define BATCH_MEDIA_TYPE "application/x-safetensors"

enum { REPLY_FORMAT_COUNT = AS_TEXT + FORMAT_COUNT };

static void list_formats(struct reply_format formats[REPLY_FORMAT_COUNT])
{
    formats[AS_JSON] = (struct reply_format){"json", "application/json"};
    formats[AS_SAFETENSORS] = (struct reply_format){"safetensors", BATCH_MEDIA_TYPE};
    for (enum frame_format_id id = 0; id < FORMAT_COUNT; id++)
        formats[AS_TEXT + id] =
            (struct reply_format){frame_format_of(id)->name, frame_format_of(id)->media_type};
}

static enum status parse_normalize(struct request *req, struct frame_form_text text,
                                   struct frame_form *form, struct error *err)
{
    const char *prefix =
        text.label_prefix ? text.label_prefix : request_parameter(req, "label_prefix");
    bool normalize = false;
    TRY(query_bool(req, "normalize", &normalize, err));
    if (text.normalize)
        normalize = *text.normalize;
    if (!normalize)
        return prefix ? error_set(err, STATUS_BAD_REQUEST, "label_prefix needs normalize=true")
                      : STATUS_OK;
    if (form->format != AS_TEXT + FORMAT_XYZ)
        return error_set(err, STATUS_BAD_REQUEST, "normalize needs format=extxyz");
    form->label_prefix = prefix ? prefix : "";
    return xyz_check_label_prefix(form->label_prefix, err);
}

enum status frame_form_parse(struct request *req, struct frame_form_text text,
                             struct frame_form *form, struct error *err)
{
    struct frame_key *names;
    struct reply_format formats[REPLY_FORMAT_COUNT];
    list_formats(formats);
    text.fields = text.fields ? text.fields : request_parameter(req, "fields");
    text.dtype = text.dtype ? text.dtype : request_parameter(req, "dtype");
    text.format = text.format ? text.format : request_parameter(req, "format");
    if (text.format && !strcmp(text.format, FORMAT_OF_IMPORTS))
        text.format = frame_format_of(FORMAT_XYZ)->name;
    TRY(text.format
            ? query_format_named(text.format, formats, COUNT_OF(formats), &form->format, err)
            : query_format(req, formats, COUNT_OF(formats), &form->format, err));
    if ((text.dtype && form->format != AS_SAFETENSORS) || (text.fields && form->format >= AS_TEXT))
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s does not apply to format=%s; leave it out, or ask for "
                         "format=safetensors",
                         text.dtype ? "dtype" : "fields", formats[form->format].name);
    TRY(parse_normalize(req, text, form, err));
    if (text.dtype)
        TRY(array_field_parse_dtype(text.dtype, &form->fields.narrow, err));
    if (!text.fields)
        return STATUS_OK;
    if (frame_key_parse_list(view_of(text.fields), request_arena(req), &names, &form->fields.count,
                             err))
        return error_context(err, "fields");
    form->fields.names = names;
    return STATUS_OK;
}

enum status frame_form_read(struct request *req, struct frame_form *form, struct error *err)
{
    return frame_form_parse(req, (struct frame_form_text){0}, form, err);
}

const char *frame_form_url(const struct frame_form *form, struct view trajectory,
                           struct frame_place place, struct arena *arena)
{
    const char *parent = form->dataset ? url_of_dataset(arena, form->dataset->name)
                                       : url_of_trajectory(arena, trajectory);
    uint64_t index = form->dataset ? place.index : place.frame;
    return parent ? arena_printf(arena, "%s/frames/%" PRIu64, parent, index) : NULL;
}

static void close_feed(void *feed)
{
    bytes_close(&((struct frame_feed *)feed)->places);
}

enum status frame_feed_open(struct request *req, struct frame_reader *reader,
                            struct frame_feed **feed, struct error *err)
{
    if (!(*feed = arena_alloc(request_arena(req), sizeof **feed)))
        return error_no_memory(err);
    **feed = (struct frame_feed){reader};
    return arena_defer(request_arena(req), close_feed, *feed, err);
}

static enum status next_rows(void *arrays, struct bytes *out, bool *ended, struct error *err)
{
    return frame_arrays_next(arrays, out, ended, err);
}

static void pin_places(const struct frame_feed *feed, struct pin *pin)
{
    for (size_t i = 0; i < frame_feed_count(feed); i++)
        pin_add(pin, frame_feed_places(feed)[i].id);
}

static enum status stream_arrays(struct request *req, struct frame_feed *feed,
                                 struct frame_arrays *arrays, struct error *err)
{
    struct frame_stream *frames;
    struct stream stream = {BATCH_MEDIA_TYPE, frame_arrays_size(arrays)};
    TRY(frame_stream_open(req, feed->reader, &frames, err));
    pin_places(feed, &frames->pin);
    TRY(pieces_open(req, next_rows, arrays, &stream, err));
    return frame_stream_reply(req, frames, &stream, err);
}

static enum status reply_arrays(struct request *req, const struct frame_form *form,
                                struct frame_feed *feed, struct error *err)
{
    struct frame_arrays *arrays;
    struct key_catalog keys = key_catalog_within(api_of(req)->pager.key_catalog, form->dataset);
    TRY(frame_arrays_plan(feed->reader, frame_feed_places(feed), frame_feed_count(feed),
                          &form->fields, &keys, request_arena(req), &arrays, err));
    uint64_t size = frame_arrays_size(arrays);
    struct bytes *body = reply_body(req);
    if (size > MOST_BYTES_UNSTREAMED || !bytes_reserve(body, size))
        return stream_arrays(req, feed, arrays, err);
    TRY(frame_arrays_write(arrays, body->data, err));
    body->size = size;
    frame_reader_close(feed->reader); /* the client may be slow, and its memory is not needed */
    return reply_send(req, 200, BATCH_MEDIA_TYPE, err);
}

struct text_reply {
    struct frame_reader *reader;
    enum frame_format_id format;
    const char *label_prefix; /* as in the form */
    struct place_queue unsent;
    bool lacks_newline;
    struct arena scratch;
    struct bytes whole; /* of one frame */
    char etag[HASH_HEX_SIZE];
};

static void close_text(void *state)
{
    struct text_reply *text = state;
    place_queue_close(&text->unsent);
    arena_close(&text->scratch);
    bytes_close(&text->whole);
}

static enum status open_text(struct request *req, const struct frame_form *form,
                             struct frame_reader *reader, struct text_reply **text,
                             struct error *err)
{
    assert(form->format >= AS_TEXT);
    if (!(*text = arena_alloc(request_arena(req), sizeof **text)))
        return error_no_memory(err);
    **text = (struct text_reply){reader, (enum frame_format_id)(form->format - AS_TEXT),
                                 form->label_prefix, .unsent.arena.spill = reader->store->path};
    return arena_defer(request_arena(req), close_text, *text, err);
}

static enum status write_text(struct text_reply *text, struct frame_place place, struct bytes *out,
                              struct error *err)
{
    if (text->label_prefix)
        return frame_reader_normalize(text->reader, place, text->label_prefix, &text->scratch, out,
                                      err);
    return frame_reader_write(text->reader, place, text->format, &text->scratch, out, err);
}

static enum status next_text(void *state, struct bytes *out, bool *ended, struct error *err)
{
    struct text_reply *text = state;
    struct frame_place place;
    if ((*ended = !place_queue_take(&text->unsent, &place)))
        return STATUS_OK;
    if (text->lacks_newline)
        bytes_put_char(out, '\n');
    arena_reset(&text->scratch);
    size_t start = out->size;
    TRY(write_text(text, place, out, err));
    frame_format_trim(text->format, out, start);
    text->lacks_newline = out->size && out->data[out->size - 1] != '\n';
    return STATUS_OK;
}

static enum status drain_feed(struct frame_feed *feed, struct place_queue *queue, struct pin *pin,
                              struct error *err)
{
    while (frame_feed_count(feed)) {
        pin_places(feed, pin);
        for (size_t i = 0; i < frame_feed_count(feed); i++)
            TRY(place_queue_add(queue, frame_feed_places(feed)[i], err));
        bytes_clear(&feed->places);
        if (feed->refill)
            TRY(feed->refill(feed, err));
    }
    return STATUS_OK;
}

static enum status stream_text(struct request *req, const struct frame_form *form,
                               struct frame_feed *feed, struct error *err)
{
    struct text_reply *text;
    struct frame_stream *frames;
    TRY(open_text(req, form, feed->reader, &text, err));
    TRY(frame_stream_open(req, feed->reader, &frames, err));
    TRY(drain_feed(feed, &text->unsent, &frames->pin, err));
    struct stream stream = {frame_format_of(text->format)->media_type, STREAM_SIZE_UNKNOWN};
    TRY(pieces_open(req, next_text, text, &stream, err));
    return frame_stream_reply(req, frames, &stream, err);
}

enum status reply_frames(struct request *req, const struct frame_form *form,
                         struct frame_feed *feed, struct error *err)
{
    TRY(bytes_status(&feed->places, err));
    TRY(request_reserve(req, frame_feed_count(feed) * BYTES_PER_PLACE, err));
    return form->format == AS_SAFETENSORS ? reply_arrays(req, form, feed, err)
                                          : stream_text(req, form, feed, err);
}

static enum status read_whole(void *state, uint64_t offset, char *out, size_t *size,
                              struct error *err)
{
    (void)err;
    memcpy(out, ((struct text_reply *)state)->whole.data + offset, *size);
    return STATUS_OK;
}

enum status reply_one_frame(struct request *req, const struct frame_form *form,
                            struct frame_reader *reader, struct frame_place place,
                            struct error *err)
{
    struct frame_feed *feed;
    struct text_reply *text;
    if (form->format == AS_SAFETENSORS) {
        TRY(frame_feed_open(req, reader, &feed, err));
        bytes_put(&feed->places, &place, sizeof place);
        return reply_frames(req, form, feed, err);
    }
    TRY(open_text(req, form, reader, &text, err));
    TRY(write_text(text, place, &text->whole, err));
    hash_to_hex(hash_of(bytes_view(&text->whole)), text->etag);
    /* A stream, so that a frame may be larger than the pool. */
    struct stream stream = {frame_format_of(text->format)->media_type, text->whole.size, text->etag,
                            read_whole, text};
    return reply_stream(req, &stream, err);
}
