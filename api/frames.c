#include "api/frames.h"

#include "api/context.h"
#include "api/frame_json.h"
#include "api/query.h"
#include "api/trajectories.h"
#include "server/reply.h"
#include "store/frames/convert.h"

enum { AS_JSON, AS_CON, AS_XYZ };

static const struct reply_format FORMATS[] = {
    [AS_JSON] = {"json", "application/json"},
    [AS_CON] = {"con", MEDIA_TYPE_CON},
    [AS_XYZ] = {"extxyz", MEDIA_TYPE_XYZ},
};

struct frame_text {
    struct bytes text;
    char etag[HASH_HEX_SIZE];
};

static void close_text(void *state)
{
    bytes_close(&((struct frame_text *)state)->text);
}

static enum status read_text(void *state, uint64_t offset, char *out, size_t *size,
                             struct error *err)
{
    (void)err;
    memcpy(out, ((struct frame_text *)state)->text.data + offset, *size);
    return STATUS_OK;
}

static enum status write_text(struct frame_reader *reader, const struct frame_address *address,
                              enum frame_format format, struct arena *arena, struct bytes *text,
                              struct error *err)
{
    const struct trajectory *trajectory = &address->trajectory;
    struct frame frame;
    if (format == trajectory->reading.format)
        return frame_reader_text(reader, trajectory, address->index, text, err);
    TRY(frame_reader_arrays(reader, trajectory, address->index, arena, &frame, err));
    return frame_convert(&frame, &trajectory->reading, format, arena, text, err);
}

/* A stream, so that a frame may be larger than the pool. */
static enum status reply_text(struct request *req, struct frame_reader *reader,
                              const struct frame_address *address, enum frame_format format,
                              struct error *err)
{
    struct frame_text *state = arena_array(request_arena(req), 1, sizeof *state);
    if (!state)
        return error_no_memory(err);
    TRY(arena_defer(request_arena(req), close_text, state, err));
    TRY(write_text(reader, address, format, request_arena(req), &state->text, err));
    hash_to_hex(hash_of(bytes_view(&state->text)), state->etag);
    struct stream stream = {.content_type = format == FORMAT_CON ? MEDIA_TYPE_CON : MEDIA_TYPE_XYZ,
                            .size = state->text.size,
                            .etag = state->etag,
                            .read = read_text,
                            .state = state};
    return reply_stream(req, &stream, err);
}

static enum status reply_frame(struct request *req, struct frame_reader *reader,
                               const struct frame_address *address, struct error *err)
{
    size_t format = AS_JSON;
    struct frame frame;
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &format, err));
    if (format == AS_CON || format == AS_XYZ)
        return reply_text(req, reader, address, format == AS_CON ? FORMAT_CON : FORMAT_XYZ, err);
    TRY(frame_reader_arrays(reader, &address->trajectory, address->index, request_arena(req),
                            &frame, err));
    return reply_frame_json(req, address, &frame, err);
}

static enum status parse_index(struct view text, int64_t *index, struct error *err)
{
    if (view_to_i64(text, index))
        return STATUS_OK;
    struct view digits = view_after(text, text.data[0] == '-');
    if (!digits.size || strspn(digits.data, "0123456789") != digits.size)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is no frame index; give a whole number, 0 for the first frame "
                         "or -1 for the last",
                         VIEW_ARGS(text));
    *index = INT64_MAX; /* well formed, and past any trajectory's end */
    return STATUS_OK;
}

enum status get_frame(struct request *req, struct error *err)
{
    struct frame_reader *reader;
    struct frame_address address;
    int64_t index;
    TRY(parse_index(request_capture(req, "frame"), &index, err));
    TRY(api_frame_reader(req, &reader, err));
    TRY(api_find_trajectory(req, reader->catalog, &address.trajectory, err));
    TRY(frame_find_index(reader->catalog, index, &address, err));
    return reply_frame(req, reader, &address, err);
}

enum status get_frame_by_hash(struct request *req, struct error *err)
{
    struct frame_reader *reader;
    struct frame_address address;
    struct hash hash;
    struct view hex = request_capture(req, "hash");
    if (!hash_from_hex(hex, &hash))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is no frame hash; give the 32 hex digits that `xxhsum -H2` "
                         "prints for the frame's text",
                         VIEW_ARGS(hex));
    TRY(api_frame_reader(req, &reader, err));
    TRY(frame_find_hash(reader->catalog, hash, &address, err));
    TRY(api_check_version(req, address.trajectory.version, err));
    return reply_frame(req, reader, &address, err);
}
