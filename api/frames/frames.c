/* The routes of one frame, by its index in a trajectory or a dataset, or by its hash. */
#include "api/frames/frames.h"

#include "api/frames/datasets.h"
#include "api/frames/frame_json.h"
#include "api/frames/frame_reply.h"
#include "api/frames/trajectories.h"
#include "api/request/context.h"

/* `dataset` is the one that it was found through, at `index`, or NULL. */
static enum status reply_frame(struct request *req, struct frame_reader *reader,
                               const struct frame_address *address, const struct dataset *dataset,
                               uint32_t index, struct error *err)
{
    struct frame_form form = {.format = AS_JSON, .dataset = dataset};
    struct frame_place place = {address->trajectory.id, address->index, index,
                                dataset ? dataset->frozen_at : 0};
    struct frame frame;
    TRY(frame_form_read(req, &form, err));
    if (form.format != AS_JSON)
        return reply_one_frame(req, &form, reader, place, err);
    if (form.fields.count)
        return error_set(err, STATUS_BAD_REQUEST,
                         "one frame as JSON has all its fields; to pick some, add "
                         "format=safetensors");
    TRY(frame_reader_arrays(reader, &address->trajectory, address->index, request_arena(req),
                            &frame, err));
    const char *url = frame_form_url(&form, address->trajectory.name, place, request_arena(req));
    return url ? reply_frame_json(req, address, url, &frame, err) : error_no_memory(err);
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
    return reply_frame(req, reader, &address, NULL, 0, err);
}

enum status get_dataset_frame(struct request *req, struct error *err)
{
    struct frame_reader *reader;
    const struct dataset *dataset;
    const struct column_group *group;
    struct frame_place place;
    struct frame_address address;
    int64_t index;
    TRY(parse_index(request_capture(req, "frame"), &index, err));
    TRY(api_frame_reader(req, &reader, err));
    TRY(api_find_dataset(req, reader->catalog, request_capture(req, "dataset"), &dataset, err));
    struct dataset_reader list = dataset_reader_of(reader->catalog, dataset);
    TRY(dataset_find_index(&list, index, &place, err));
    TRY(trajectory_find_kept(reader->catalog, place.id, &address.trajectory, err));
    TRY(frame_reader_columns(reader, place, &group, err));
    address.index = place.frame;
    address.hash = columns_hash(&group->columns, place.frame - group->first_frame);
    return reply_frame(req, reader, &address, dataset, place.index, err);
}

enum status api_parse_frame_hash(struct view hex, struct hash *hash, struct error *err)
{
    if (hash_from_hex(hex, hash))
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST,
                     "\"%.*s\" is no frame hash; give the 32 hex digits that `xxhsum -H2` "
                     "prints for the frame's text",
                     VIEW_ARGS(hex));
}

enum status get_frame_by_hash(struct request *req, struct error *err)
{
    struct frame_reader *reader;
    struct frame_address address;
    struct hash hash;
    TRY(api_parse_frame_hash(request_capture(req, "hash"), &hash, err));
    TRY(api_frame_reader(req, &reader, err));
    TRY(frame_find_hash(reader->catalog, hash, &address, err));
    TRY(api_check_version(req, address.trajectory.version, err));
    return reply_frame(req, reader, &address, NULL, 0, err);
}
