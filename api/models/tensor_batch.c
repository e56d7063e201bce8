/* GET and POST /v1/models/{model}/batch: many selections in one safetensors file. */
#include "store/tensors/read/tensor_batch.h"
#include "api/models/tensor_request.h"
#include "api/models/tensors.h"
#include "api/request/body.h"
#include "api/request/query.h"

#define EXAMPLE "{\"tensors\": [{\"match\": \"*.weight\", \"part\": \"0/4\"}]}"

static const struct reply_format FORMAT = {"safetensors", SAFETENSORS_MEDIA_TYPE};

enum { KEY_NAME = SELECTOR_KEY_COUNT, KEY_MATCH, KEY_AS, KEY_REST, KEY_OPTIONAL, KEY_COUNT };

static const char *const KEYS[KEY_COUNT] = {SELECTOR_KEY_NAMES, "name", "match", "as", "rest",
                                            "optional"};

typedef enum status fill_fn(struct request *req, struct tensor_batch *batch, struct error *err);

static enum status reply_batch(struct request *req, fill_fn *fill, struct error *err)
{
    struct read_planner planner;
    struct read_context context = tensor_request_read_context(req);
    struct tensor_batch batch = {&planner, &context};
    struct bundle bundle;
    size_t format = 0;
    TRY(tensor_request_planner(req, &planner, err));
    TRY(query_format(req, &FORMAT, 1, &format, err));
    TRY(fill(req, &batch, err));
    TRY(tensor_batch_finish(&batch, &bundle, err));
    txn_close(planner.txn);
    return tensor_request_reply(req, &bundle, planner.model.version, FORMAT.media_type, err);
}

static enum status fill_from_query(struct request *req, struct tensor_batch *batch,
                                   struct error *err)
{
    struct tensor_batch_order order = {0};
    size_t parameter_count, count = 0;
    const struct parameter *parameters = request_parameters(req, &parameter_count);
    struct view *globs = arena_array(request_arena(req), parameter_count + 1, sizeof *globs);
    if (!globs)
        return error_no_memory(err);
    for (size_t i = 0; i < parameter_count; i++)
        if (!strcmp(parameters[i].name, "match"))
            globs[count++] = view_of(parameters[i].value);
    if (!count && batch->planner->model.tensors)
        globs[count++] = view_of("*");
    TRY(tensor_request_selector(req, &order.selector, err));
    return tensor_batch_add_matches(batch, globs, count, &order, err);
}

enum status get_batch(struct request *req, struct error *err)
{
    return reply_batch(req, fill_from_query, err);
}

/* A number or a boolean reads as in a query, and so does a list of numbers without its brackets. */
static enum status query_text(json_t *value, size_t key, struct arena *arena, const char **text,
                              struct error *err)
{
    bool is_list = json_is_array(value) && (key == SELECTOR_ROWS || key == SELECTOR_SECTIONS);
    if (!is_list && !body_is_number(value) && !json_is_boolean(value))
        return body_string(value, KEYS[key], text, err);
    struct bytes json = {0};
    document_put(&json, json_incref(value));
    if (json.failed)
        *text = NULL;
    else if (is_list)
        *text = arena_copy(arena, (struct view){json.data + 1, json.size - 2});
    else
        *text = arena_copy(arena, bytes_view(&json));
    bytes_close(&json);
    return *text ? STATUS_OK : error_no_memory(err);
}

static enum status add_entry(struct tensor_batch *batch, json_t *entry, struct error *err)
{
    struct arena *arena = batch->planner->arena;
    json_t *values[KEY_COUNT];
    const char *texts[SELECTOR_KEY_COUNT] = {0};
    struct tensor_batch_order order = {0};
    struct view wanted = {0};
    TRY(body_members(entry, KEYS, KEY_COUNT, values, err));
    bool by_name = body_is_given(values[KEY_NAME]);
    if (by_name == body_is_given(values[KEY_MATCH]))
        return error_set(err, STATUS_BAD_REQUEST, "give either \"name\" or \"match\"");
    size_t key = by_name ? KEY_NAME : KEY_MATCH;
    TRY(body_view(values[key], KEYS[key], &wanted, err));
    TRY(body_view(values[KEY_AS], KEYS[KEY_AS], &order.as, err));
    TRY(body_bool(values[KEY_REST], KEYS[KEY_REST], &order.takes_rest, err));
    TRY(body_bool(values[KEY_OPTIONAL], KEYS[KEY_OPTIONAL], &order.is_optional, err));
    if (by_name && order.takes_rest)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"rest\" goes with \"match\", not with \"name\"");
    for (size_t i = 0; i < SELECTOR_KEY_COUNT; i++)
        TRY(query_text(values[i], i, arena, &texts[i], err));
    TRY(selector_parse(texts, arena, &order.selector, err));
    return by_name ? tensor_batch_add_name(batch, wanted, &order, err)
                   : tensor_batch_add_matches(batch, &wanted, 1, &order, err);
}

static enum status fill_from_body(struct request *req, struct tensor_batch *batch,
                                  struct error *err)
{
    const char *const key = "tensors";
    json_t *list;
    size_t count;
    TRY(body_read(req, EXAMPLE, &key, 1, &list, err));
    TRY(body_array(list, key, &count, err));
    if (!count)
        return error_set(err, STATUS_BAD_REQUEST, "\"tensors\" needs an entry, as in " EXAMPLE);
    for (size_t i = 0; i < count; i++)
        if (add_entry(batch, json_array_get(list, i), err) != STATUS_OK)
            return error_context(err, "tensors[%zu]", i);
    return STATUS_OK;
}

enum status post_batch(struct request *req, struct error *err)
{
    return reply_batch(req, fill_from_body, err);
}
