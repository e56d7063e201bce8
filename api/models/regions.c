/* PUT /v1/models/{model}: a model made of raw regions. */
#include "store/tensors/registry/regions.h"
#include "api/models/models.h"
#include "api/request/body.h"
#include "api/request/context.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/ingest/naming.h"

static const char EXAMPLE[] =
    "{\"tensors\": [{\"name\": \"w\", \"path\": \"w.bin\", \"offset\": 0, "
    "\"dtype\": \"F32\", \"shape\": [2, 3]}]}";

static enum status read_shape(json_t *list, struct arena *arena, struct shape *shape,
                              struct error *err)
{
    TRY(body_array(list, "shape", &shape->rank, err));
    if (shape->rank > MAX_RANK)
        return error_set(err, STATUS_BAD_REQUEST, "a shape has at most %d axes", MAX_RANK);
    uint64_t *dims = arena_array(arena, shape->rank, sizeof *dims);
    if (!dims)
        return error_no_memory(err);
    shape->dims = dims;
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (!body_to_u64(json_array_get(list, axis), &dims[axis]))
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"shape\" must list whole numbers, 0 or more");
    return STATUS_OK;
}

static enum status read_region(json_t *object, struct arena *arena, struct region *region,
                               struct error *err)
{
    enum { NAME, PATH, DTYPE, SHAPE, OFFSET, KEY_COUNT };
    static const char *const KEYS[] = {"name", "path", "dtype", "shape", "offset"};
    json_t *values[KEY_COUNT];
    struct tensor *tensor = &region->tensor;
    struct view dtype = {0};
    TRY(body_members(object, KEYS, KEY_COUNT, values, err));
    for (size_t key = 0; key < OFFSET; key++)
        if (!body_is_given(values[key]))
            return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is missing, as in %s", KEYS[key],
                             EXAMPLE);
    TRY(body_view(values[NAME], KEYS[NAME], &tensor->name, err));
    TRY(body_string(values[PATH], KEYS[PATH], &region->path, err));
    TRY(body_u64(values[OFFSET], KEYS[OFFSET], &tensor->start, err));
    TRY(body_view(values[DTYPE], KEYS[DTYPE], &dtype, err));
    if (!(tensor->dtype = dtype_named(dtype)))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is not a dtype; write one such as F32, BF16, I64 or U8",
                         VIEW_ARGS(dtype));
    return read_shape(values[SHAPE], arena, &tensor->shape, err);
}

static enum status read_regions(struct request *req, struct region **regions, size_t *count,
                                struct error *err)
{
    enum { SMALLEST_ENTRY = sizeof "{'name':'','path':'','dtype':'','shape':[]}" - 1 };
    static const char *const KEYS[] = {"tensors"};
    json_t *list;
    TRY(body_read(req, EXAMPLE, KEYS, 1, &list, err));
    TRY(body_array(list, KEYS[0], count, err));
    if (!*count)
        return error_set(err, STATUS_BAD_REQUEST, "list at least one tensor, as in %s", EXAMPLE);
    /* A long list of tiny items fails before it fills this, so it need not be paid for. */
    size_t room = request_body(req).size / SMALLEST_ENTRY + 1;
    *regions = arena_array(request_arena(req), *count < room ? *count : room, sizeof **regions);
    if (!*regions)
        return error_no_memory(err);
    for (size_t index = 0; index < *count; index++)
        if (read_region(json_array_get(list, index), request_arena(req), &(*regions)[index], err) !=
            STATUS_OK)
            return error_context(err, "entry %zu of \"tensors\"", index);
    return STATUS_OK;
}

enum status put_model(struct request *req, struct error *err)
{
    const struct api *api = api_of(req);
    struct view name = request_capture(req, "model");
    struct region *regions;
    size_t count;
    if (strlen(name.data) != name.size)
        return error_set(err, STATUS_BAD_REQUEST, "a name cannot hold a NUL; remove the %%00");
    TRY(naming_check(name.data, err));
    TRY(read_regions(req, &regions, &count, err));
    const char *url = url_of_model(request_arena(req), name);
    if (!url)
        return error_no_memory(err);
    TRY(regions_register(api->store, api->folders, name.data, regions, count,
                         (struct replace_check){api_check_if_match, req}, request_arena(req), err));
    reply_header(req, "Location", url);
    return reply_model(req, 201, err);
}
