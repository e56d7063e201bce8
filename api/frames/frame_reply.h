/* Replies that carry frames: as a safetensors batch, or as text. */
#pragma once

#include "server/request.h"
#include "store/frames/select/array_fields.h"

/* A text format is AS_TEXT plus its enum frame_format_id. */
enum frame_reply_format { AS_JSON, AS_SAFETENSORS, AS_TEXT };

struct frame_form {
    size_t format;
    struct array_field_choice fields;
    const struct dataset *dataset; /* that the frames were asked for through, or NULL */
    const char *label_prefix;      /* NULL unless the text is to be normalised */
};

/* The parameters as they were written, or NULL. */
struct frame_form_text {
    const char *format;
    const char *fields;
    const char *dtype;
    const bool *normalize;
    const char *label_prefix;
};

/* Each sets what is given, so put the route's default format in `form` first. The first reads the
 * query. The second falls back on the query for what `text` lacks. */
enum status frame_form_read(struct request *req, struct frame_form *form, struct error *err);
enum status frame_form_parse(struct request *req, struct frame_form_text text,
                             struct frame_form *form, struct error *err);

/* A frame's URL, below the form's dataset or else its trajectory. NULL if memory runs out. */
const char *frame_form_url(const struct frame_form *form, struct view trajectory,
                           struct frame_place place, struct arena *arena);

/* The frames of a reply. It lies in the request's arena. */
struct frame_feed {
    struct frame_reader *reader;
    struct bytes places; /* of struct frame_place */
    /* If set, a text reply calls it to add more to the emptied list, until none are added. It does
     * so before it sends any, so that all are chosen in one snapshot. */
    enum status (*refill)(struct frame_feed *feed, struct error *err);
    void *state;
};

enum status frame_feed_open(struct request *req, struct frame_reader *reader,
                            struct frame_feed **feed, struct error *err);

static inline size_t frame_feed_count(const struct frame_feed *feed)
{
    return feed->places.size / sizeof(struct frame_place);
}

static inline const struct frame_place *frame_feed_places(const struct frame_feed *feed)
{
    return (const struct frame_place *)feed->places.data;
}

/* For any format but JSON. */
enum status reply_frames(struct request *req, const struct frame_form *form,
                         struct frame_feed *feed, struct error *err);

/* The same, but its text has an ETag and takes Range. */
enum status reply_one_frame(struct request *req, const struct frame_form *form,
                            struct frame_reader *reader, struct frame_place place,
                            struct error *err);
