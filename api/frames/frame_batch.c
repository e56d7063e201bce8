/* POST /v1/frames/batch: finds the frames that a body lists, by hash, by place or by index in a
 * dataset. */
#include "api/frames/frame_batch.h"

#include "api/frames/datasets.h"
#include "api/frames/frame_items.h"
#include "api/frames/frames.h"
#include "api/frames/trajectories.h"
#include "api/request/body.h"
#include "api/request/context.h"
#include "api/request/page.h"
#include "store/frames/catalog/growth.h"

#include <inttypes.h>

#define EXAMPLE "{\"frames\": [{\"trajectory\": \"md\", \"frame\": 0}]}"

enum { FRAMES, FORMAT, FIELDS, DTYPE, DATASET, VERSION, NORMALIZE, LABEL_PREFIX, BODY_KEYS };

/* Makes `*index` count from the start, since a negative one counts from that version's end. */
static enum status check_version(struct txn *catalog, const struct trajectory *trajectory,
                                 struct view hex, int64_t *index, struct error *err)
{
    struct hash version = {0};
    uint64_t frames;
    hash_from_hex(hex, &version);
    TRY(growth_frames_of_version(catalog, trajectory, version, &frames, err));
    int64_t from_start = *index < 0 ? *index + (int64_t)frames : *index;
    if (from_start >= 0 && (uint64_t)from_start < frames)
        *index = from_start;
    else if (frames < trajectory->frames)
        return error_set(err, STATUS_CONFLICT,
                         "under that version \"%.*s\" had only %" PRIu64
                         " frames; it has grown since",
                         VIEW_ARGS(trajectory->name), frames);
    return STATUS_OK;
}

enum { TRAJECTORY, FRAME, ITEM_VERSION, ITEM_KEYS };
static const char *const PLACE_KEYS[] = {"trajectory", "frame", "version"};

/* A place is an object, or a list of its values, which takes half the time to write and parse. */
static enum status read_place(json_t *item, json_t *members[ITEM_KEYS], struct error *err)
{
    if (json_is_object(item))
        return body_members(item, PLACE_KEYS, ITEM_KEYS, members, err);
    if (json_array_size(item) > ITEM_KEYS)
        return error_set(err, STATUS_BAD_REQUEST,
                         "give [trajectory, frame] or [trajectory, frame, version], not %zu values",
                         json_array_size(item));
    for (size_t i = 0; i < ITEM_KEYS; i++)
        members[i] = json_array_get(item, i);
    return STATUS_OK;
}

/* `trajectory` is that of the item before, or zeroed. */
static enum status find_by_place(struct txn *catalog, json_t *item, struct trajectory *trajectory,
                                 struct frame_place *place, struct error *err)
{
    json_t *members[ITEM_KEYS];
    struct view name = {0}, version = {0};
    int64_t index;
    uint64_t from_start;
    TRY(read_place(item, members, err));
    TRY(body_view(members[TRAJECTORY], PLACE_KEYS[TRAJECTORY], &name, err));
    if (!name.data || !body_to_index(members[FRAME], &index))
        return error_set(err, STATUS_BAD_REQUEST,
                         "give a \"trajectory\" by name and a \"frame\" as a whole number");
    if (!trajectory->id || !view_equals(trajectory->name, name))
        TRY(trajectory_find(catalog, name, trajectory, err));
    TRY(body_view(members[ITEM_VERSION], PLACE_KEYS[ITEM_VERSION], &version, err));
    if (version.data)
        TRY(check_version(catalog, trajectory, version, &index, err));
    TRY(frame_index_resolve(index, trajectory->name, trajectory->frames, &from_start, err));
    *place = (struct frame_place){trajectory->id, from_start};
    return STATUS_OK;
}

static enum status find_by_hash(struct txn *catalog, json_t *item, struct frame_place *place,
                                struct error *err)
{
    struct hash hash;
    struct frame_address address;
    if (!body_is_string(item))
        return error_set(err, STATUS_BAD_REQUEST,
                         "give a frame's hash, or an object with \"trajectory\" and \"frame\"; an "
                         "index needs a \"dataset\"");
    struct view hex = {json_string_value(item), json_string_length(item)};
    TRY(api_parse_frame_hash(hex, &hash, err));
    TRY(frame_find_hash(catalog, hash, &address, err));
    *place = (struct frame_place){address.trajectory.id, address.index};
    return STATUS_OK;
}

static enum status find_in_dataset(struct dataset_reader *dataset, json_t *item,
                                   struct frame_place *place, struct error *err)
{
    int64_t index;
    if (!body_to_index(item, &index))
        return error_set(err, STATUS_BAD_REQUEST,
                         "beside \"dataset\", give an index in it, as a whole number");
    return dataset_find_index(dataset, index, place, err);
}

enum status frame_batch_find(struct txn *catalog, const struct dataset *dataset, json_t *list,
                             struct bytes *places, struct error *err)
{
    size_t count;
    struct trajectory trajectory = {0};
    struct dataset_reader reader =
        dataset ? dataset_reader_of(catalog, dataset) : (struct dataset_reader){0};
    TRY(body_array(list, "frames", &count, err));
    if (count > PAGE_MAX_LIMIT)
        return error_set(err, STATUS_TOO_LARGE, "a batch holds at most %d frames, not %zu",
                         PAGE_MAX_LIMIT, count);
    for (size_t i = 0; i < count; i++) {
        struct frame_place place;
        json_t *item = json_array_get(list, i);
        enum status status;
        if (dataset)
            status = find_in_dataset(&reader, item, &place, err);
        else if (json_is_object(item) || json_is_array(item))
            status = find_by_place(catalog, item, &trajectory, &place, err);
        else
            status = find_by_hash(catalog, item, &place, err);
        if (status != STATUS_OK)
            return error_context(err, "frames[%zu]", i);
        bytes_put(places, &place, sizeof place);
    }
    return bytes_status(places, err);
}

/* `*dataset` stays NULL unless the body names one. */
static enum status find_dataset(struct request *req, struct txn *catalog, json_t *const *members,
                                const struct dataset **dataset, struct error *err)
{
    struct view name = {0};
    const char *version = NULL;
    TRY(body_view(members[DATASET], "dataset", &name, err));
    TRY(body_string(members[VERSION], "version", &version, err));
    if (!name.data && (version || request_parameter(req, "version")))
        return error_set(err, STATUS_BAD_REQUEST,
                         "a batch's version is the digest of a dataset; name that in \"dataset\"");
    if (!name.data)
        return STATUS_OK;
    TRY(api_find_dataset(req, catalog, name, dataset, err));
    return api_match_version(version, (*dataset)->digest, err);
}

/* Spells a list of names as a query would. */
static enum status join_names(json_t *list, struct bytes *out, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = "";
        TRY(body_string(json_array_get(list, i), "fields", &name, err));
        bytes_put_text(out, out->size ? ",\"" : "\"");
        for (; *name; name++) {
            if (*name == '"' || *name == '\\')
                bytes_put_char(out, '\\');
            bytes_put_char(out, *name);
        }
        bytes_put_char(out, '"');
    }
    return bytes_status(out, err);
}

static enum status read_fields(json_t *value, struct arena *arena, const char **fields,
                               struct error *err)
{
    struct bytes joined = {0};
    if (!json_is_array(value))
        return body_string(value, "fields", fields, err);
    enum status status = join_names(value, &joined, err);
    if (status == STATUS_OK && !(*fields = arena_copy(arena, bytes_view(&joined))))
        status = error_no_memory(err);
    bytes_close(&joined);
    return status;
}

enum status post_frame_batch(struct request *req, struct error *err)
{
    static const char *const KEYS[] = {"frames",  "format",  "fields",    "dtype",
                                       "dataset", "version", "normalize", "label_prefix"};
    struct arena *arena = request_arena(req);
    json_t *members[BODY_KEYS];
    struct frame_form_text text = {0};
    bool normalize;
    struct frame_form form = {.format = AS_SAFETENSORS};
    struct frame_reader *reader;
    struct frame_feed *feed;
    TRY(body_read(req, EXAMPLE, KEYS, BODY_KEYS, members, err));
    TRY(body_string(members[FORMAT], KEYS[FORMAT], &text.format, err));
    TRY(body_string(members[DTYPE], KEYS[DTYPE], &text.dtype, err));
    TRY(read_fields(members[FIELDS], arena, &text.fields, err));
    TRY(body_bool(members[NORMALIZE], KEYS[NORMALIZE], &normalize, err));
    text.normalize = body_is_given(members[NORMALIZE]) ? &normalize : NULL;
    TRY(body_string(members[LABEL_PREFIX], KEYS[LABEL_PREFIX], &text.label_prefix, err));
    TRY(frame_form_parse(req, text, &form, err));
    TRY(api_frame_reader(req, &reader, err));
    TRY(frame_feed_open(req, reader, &feed, err));
    TRY(find_dataset(req, reader->catalog, members, &form.dataset, err));
    TRY(frame_batch_find(reader->catalog, form.dataset, members[FRAMES], &feed->places, err));
    if (form.format == AS_JSON)
        return reply_frame_items(req, &form, feed, frame_feed_count(feed), (struct view){0}, err);
    TRY(page_add_headers(req, frame_feed_count(feed), (struct view){0}, err));
    return reply_frames(req, &form, feed, err);
}
