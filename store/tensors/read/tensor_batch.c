/* Gathers the plans of a batch from names and globs, and lays them out as one file. */
#include "store/tensors/read/tensor_batch.h"

#include "store/json/raw_json.h"

#include <stdlib.h>

enum {
    MAX_TENSORS = 1 << 20,
    MAX_NAMES_TRIED = 1 << 26, /* by all of a batch's globs: some seconds of work */
    MAX_GLOB_BYTES = 1024,
    MAX_STARS = 8,
    MAX_PREFIX_BYTES = 256, /* so much of a name is also a position in a walk */
    NAMES_BETWEEN_CHECKS = 4096,
    BYTES_BETWEEN_CHECKS = 256 * 1024,
    WIDEST_BITS = 64,
};

struct tensor_batch_entry {
    struct tensor_batch_entry *earlier;
    struct read_plan plan;
};

static enum status check_cancel(struct tensor_batch *batch, struct error *err)
{
    batch->checked_bytes = batch->planner->arena->bytes;
    return batch->context->cancel.check(batch->context->cancel.state, err);
}

static enum status add(struct tensor_batch *batch, const struct tensor *tensor, struct view name,
                       const struct selector *selector, struct error *err)
{
    struct arena *arena = batch->planner->arena;
    if (batch->count == MAX_TENSORS)
        return error_set(err, STATUS_TOO_LARGE,
                         "a batch holds at most %d tensors; split the request", MAX_TENSORS);
    if (view_is(name, "__metadata__"))
        return error_set(err, STATUS_BAD_REQUEST,
                         "safetensors keeps the name \"__metadata__\" for itself; choose another");
    struct tensor_batch_entry *entry = arena_alloc(arena, sizeof *entry);
    if (!entry)
        return error_no_memory(err);
    if (read_planner_plan(batch->planner, tensor, selector, &entry->plan, err) != STATUS_OK)
        return error_context(err, "\"%.*s\"", VIEW_ARGS(tensor->name));
    if (entry->plan.result.dtype->block_elements) {
        dtype_refuse_blocks(tensor->dtype, "safetensors", err);
        return error_context(err, "\"%.*s\"", VIEW_ARGS(tensor->name));
    }
    entry->plan.result.name = name;
    entry->earlier = batch->latest;
    batch->latest = entry;
    batch->count++;
    return arena->bytes - batch->checked_bytes < BYTES_BETWEEN_CHECKS ? STATUS_OK
                                                                      : check_cancel(batch, err);
}

enum status tensor_batch_add_name(struct tensor_batch *batch, struct view name,
                                  const struct tensor_batch_order *order, struct error *err)
{
    const struct tensor *tensor;
    enum status status = read_planner_find(batch->planner, name, &tensor, err);
    if (status == STATUS_NOT_FOUND && order->is_optional)
        return STATUS_OK;
    TRY(status);
    return add(batch, tensor, order->as.data ? order->as : name, &order->selector, err);
}

static size_t count_stars(struct view text)
{
    size_t stars = 0;
    for (size_t i = 0; i < text.size; i++)
        stars += text.data[i] == '*';
    return stars;
}

/* One glob of a union. */
struct tensor_batch_pattern {
    struct view glob;
    const struct view *earlier; /* whose matches have been added already */
    size_t earlier_count;
    const struct tensor_batch_order *order;
    const struct bytes *taken; /* the names to pass over, as sorted views */
};

static int compare_names(const void *a, const void *b)
{
    return view_compare(*(const struct view *)a, *(const struct view *)b);
}

static enum status rename_match(const struct tensor_batch_pattern *pattern, struct arena *arena,
                                struct view *name, struct error *err)
{
    struct view stars[MAX_STARS], rest = pattern->order->as, text;
    struct bytes renamed = {0};
    view_capture_glob(*name, pattern->glob, stars, MAX_STARS);
    for (size_t i = 0; view_split(&rest, '*', &text); i++) {
        bytes_put_view(&renamed, text);
        if (rest.data)
            bytes_put_view(&renamed, stars[i]);
    }
    *name = (struct view){renamed.failed ? NULL : arena_copy(arena, bytes_view(&renamed)),
                          renamed.size};
    bytes_close(&renamed);
    return name->data ? STATUS_OK : error_no_memory(err);
}

static enum status count_name(struct tensor_batch *batch, struct error *err)
{
    if (++batch->names_tried > MAX_NAMES_TRIED)
        return error_set(err, STATUS_TOO_LARGE,
                         "the patterns are too many for so large a model; join them, start them "
                         "with plain text, or give names");
    return batch->names_tried % NAMES_BETWEEN_CHECKS ? STATUS_OK : check_cancel(batch, err);
}

static enum status try_glob(struct tensor_batch *batch, struct view name, struct view glob,
                            bool *matches, struct error *err)
{
    *matches = view_matches_glob(name, glob);
    return count_name(batch, err);
}

/* The names of all that the batch reads, applied scales included. */
static enum status list_taken(struct tensor_batch *batch, struct bytes *names, struct error *err)
{
    for (const struct tensor_batch_entry *entry = batch->latest; entry; entry = entry->earlier) {
        const struct decoder *decoder = entry->plan.decoder;
        bytes_put(names, &entry->plan.source->name, sizeof(struct view));
        for (size_t i = DECODER_SCALE; decoder && i < DECODER_INPUTS; i++)
            if (decoder->scaling.tensors[i])
                bytes_put(names, &decoder->scaling.tensors[i]->name, sizeof(struct view));
        TRY(count_name(batch, err));
    }
    if (names->size)
        qsort(names->data, names->size / sizeof(struct view), sizeof(struct view), compare_names);
    return bytes_status(names, err);
}

static bool is_taken(const struct bytes *names, struct view name)
{
    return names->size &&
           bsearch(&name, names->data, names->size / sizeof name, sizeof name, compare_names);
}

static enum status offer(struct tensor_batch *batch, const struct tensor_batch_pattern *pattern,
                         const struct tensor *walked, bool *matched, struct error *err)
{
    const struct tensor *tensor;
    struct selector selector = pattern->order->selector;
    bool matches, added = false, is_scale = false;
    TRY(try_glob(batch, walked->name, pattern->glob, &matches, err));
    for (size_t i = 0; matches && !added && i < pattern->earlier_count; i++)
        TRY(try_glob(batch, walked->name, pattern->earlier[i], &added, err));
    *matched |= matches;
    if (!matches || added || is_taken(pattern->taken, walked->name))
        return STATUS_OK;
    if (selector.scale == SCALE_APPLY)
        TRY(read_planner_is_scale(batch->planner, walked, &is_scale, err));
    if (is_scale)
        return STATUS_OK;
    TRY(read_planner_keep(batch->planner, walked, &tensor, err));
    struct view name = tensor->name;
    if (pattern->order->as.data)
        TRY(rename_match(pattern, batch->planner->arena, &name, err));
    selector.keeps_integers = true;
    return add(batch, tensor, name, &selector, err);
}

/* Walks only the names that start as the glob does. */
static enum status add_pattern(struct tensor_batch *batch,
                               const struct tensor_batch_pattern *pattern, struct error *err)
{
    struct tensor_walk walk;
    struct view glob = pattern->glob, prefix = {glob.data};
    enum status status = STATUS_OK;
    bool matched = false;
    while (prefix.size < glob.size && prefix.size < MAX_PREFIX_BYTES &&
           glob.data[prefix.size] != '*' && glob.data[prefix.size] != '?')
        prefix.size++;
    tensor_walk_begin(&walk, batch->planner->txn, &batch->planner->model, prefix);
    while (status == STATUS_OK && tensor_walk_next(&walk) &&
           view_starts_with(walk.tensor.name, prefix))
        status = offer(batch, pattern, &walk.tensor, &matched, err);
    TRY(tensor_walk_finish(&walk, status, err));
    if (!matched && !pattern->order->is_optional)
        return error_set(err, STATUS_NOT_FOUND, "no tensor of the model matches \"%.*s\"",
                         VIEW_ARGS(glob));
    return STATUS_OK;
}

static enum status check_glob(struct view glob, struct view as, struct error *err)
{
    size_t stars = count_stars(as);
    if (glob.size > MAX_GLOB_BYTES)
        return error_set(err, STATUS_BAD_REQUEST, "a pattern may have at most %d bytes",
                         MAX_GLOB_BYTES);
    if (stars > MAX_STARS || stars > count_stars(glob))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" has too many stars: each stands for one of \"%.*s\", and "
                         "there may be %d",
                         VIEW_ARGS(as), VIEW_ARGS(glob), MAX_STARS);
    return STATUS_OK;
}

enum status tensor_batch_add_matches(struct tensor_batch *batch, const struct view *globs,
                                     size_t count, const struct tensor_batch_order *order,
                                     struct error *err)
{
    struct bytes taken = {0};
    enum status status = order->takes_rest ? list_taken(batch, &taken, err) : STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        struct tensor_batch_pattern pattern = {globs[i], globs, i, order, &taken};
        status = check_glob(globs[i], order->as, err);
        if (status == STATUS_OK)
            status = add_pattern(batch, &pattern, err);
    }
    bytes_close(&taken);
    return status;
}

static enum status check_names(const struct tensor_batch *batch, struct error *err)
{
    size_t count = 0;
    struct view *names = arena_array(batch->planner->arena, batch->count, sizeof *names);
    if (!names)
        return error_no_memory(err);
    for (const struct tensor_batch_entry *entry = batch->latest; entry; entry = entry->earlier)
        names[count++] = entry->plan.result.name;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (view_equals(names[i - 1], names[i]))
            return error_set(err, STATUS_BAD_REQUEST,
                             "the name \"%.*s\" is produced twice; select it once, or rename one "
                             "with \"as\"",
                             VIEW_ARGS(names[i]));
    return STATUS_OK;
}

/* A counting sort that fills each width from its end, since the entries come latest first. */
static void order_plans(const struct tensor_batch *batch, struct read_plan *plans)
{
    size_t ends[WIDEST_BITS + 1] = {0};
    for (const struct tensor_batch_entry *entry = batch->latest; entry; entry = entry->earlier)
        ends[entry->plan.result.dtype->bits]++;
    for (size_t bits = WIDEST_BITS; bits--;)
        ends[bits] += ends[bits + 1];
    for (const struct tensor_batch_entry *entry = batch->latest; entry; entry = entry->earlier)
        plans[--ends[entry->plan.result.dtype->bits]] = entry->plan;
}

/* Writes nothing if there are none. */
static void write_strings(struct view object, struct bytes *out)
{
    struct raw_json key, value;
    while (raw_json_next_member(&object, &key, &value)) {
        if (value.kind != RAW_JSON_STRING)
            continue;
        bytes_put_char(out, out->size ? ',' : '{');
        bytes_put_view(out, key.text);
        bytes_put_char(out, ':');
        bytes_put_view(out, value.text);
    }
    bytes_put(out, "}", out->size > 0);
}

static enum status write_head(const struct tensor_batch *batch, const struct read_plan *plans,
                              struct view *head, struct error *err)
{
    struct read_planner *planner = batch->planner;
    struct model_details details;
    struct bytes metadata = {0};
    TRY(registry_details(planner->txn, &planner->model, &details, err));
    write_strings(details.metadata, &metadata);
    enum status status = bytes_status(&metadata, err);
    if (status == STATUS_OK)
        status = bundle_safetensors_head(plans, batch->count, bytes_view(&metadata), planner->arena,
                                         head, err);
    bytes_close(&metadata);
    return status;
}

enum status tensor_batch_finish(struct tensor_batch *batch, struct bundle *bundle,
                                struct error *err)
{
    struct arena *arena = batch->planner->arena;
    struct view head;
    struct read_plan *plans = arena_alloc(arena, batch->count * sizeof *plans);
    if (!plans)
        return error_no_memory(err);
    TRY(check_names(batch, err));
    TRY(check_cancel(batch, err));
    order_plans(batch, plans);
    TRY(write_head(batch, plans, &head, err));
    TRY(bundle_make(batch->context->files, head, plans, batch->count, arena, bundle, err));
    return check_cancel(batch, err);
}
