/* Looks up a tensor and its file in the registry, and builds the plan for what a client asked. */
#include "store/tensors/read/read_planner.h"

enum status read_planner_check_index(struct read_planner *planner, struct file_cache *files,
                                     const struct read_budget *budget, struct error *err)
{
    struct model_file index;
    TRY(registry_source(planner->txn, &planner->model, &index, err));
    const char *waits_for = "";
    if (index.stamp.size || !*index.path)
        TRY(registry_waiting(planner->txn, &planner->model, &waits_for, err));
    if (*waits_for)
        return error_set(err, STATUS_CONFLICT, "%s", waits_for);
    if (!index.stamp.size)
        return STATUS_OK;
    const char *slash = strrchr(index.path, '/');
    index.relative = slash ? slash + 1 : index.path;
    return file_cache_check(files, &index, budget, err);
}

enum status read_planner_find(struct read_planner *planner, struct view name,
                              const struct tensor **tensor, struct error *err)
{
    struct tensor *found = arena_alloc(planner->arena, sizeof *found);
    if (!found)
        return error_no_memory(err);
    *tensor = found;
    return registry_find_tensor(planner->txn, &planner->model, name, planner->arena, found, err);
}

enum status read_planner_keep(struct read_planner *planner, const struct tensor *walked,
                              const struct tensor **tensor, struct error *err)
{
    struct tensor *kept = arena_alloc(planner->arena, sizeof *kept);
    char *name = arena_copy(planner->arena, walked->name);
    if (!kept || !name)
        return error_no_memory(err);
    *kept = *walked;
    kept->name.data = name;
    *tensor = kept;
    return tensor_keep_shape(kept, planner->arena, err);
}

static enum status find_file(struct read_planner *planner, uint32_t index, struct model_file **file,
                             struct error *err)
{
    if (index >= planner->model.files)
        return error_set(err, STATUS_DAMAGED, "a tensor lies in a file that its model lacks");
    if (!planner->files)
        planner->files = arena_array(planner->arena, planner->model.files, sizeof(void *));
    if (!planner->files)
        return error_no_memory(err);
    if (!planner->files[index]) {
        struct model_file *found = arena_alloc(planner->arena, sizeof *found);
        if (!found)
            return error_no_memory(err);
        TRY(registry_file(planner->txn, &planner->model, index, planner->arena, found, err));
        planner->files[index] = found;
    }
    *file = planner->files[index];
    return STATUS_OK;
}

static struct scale_search search_of(struct read_planner *planner)
{
    return (struct scale_search){planner->txn, &planner->model, planner->arena};
}

enum status read_planner_is_scale(struct read_planner *planner, const struct tensor *tensor,
                                  bool *is_scale, struct error *err)
{
    struct arena scratch = {0};
    struct scale_search search = {planner->txn, &planner->model, &scratch};
    enum status status = scaled_weight_owns(&search, tensor, is_scale, err);
    arena_close(&scratch);
    return status;
}

static enum status list_block_shapes(void *state, const struct tensor *weight,
                                     const struct block_shape **shapes, size_t *count,
                                     struct error *err)
{
    struct read_planner *planner = state;
    struct model_file *file;
    if (!planner->may_wait)
        return error_set(err, STATUS_WOULD_BLOCK, "reading the config may take long");
    TRY(find_file(planner, weight->file, &file, err));
    if (!planner->config_of ||
        !view_equals(path_parent(planner->config_of->path), path_parent(file->path))) {
        planner->config = arena_alloc(planner->arena, sizeof *planner->config);
        if (!planner->config)
            return error_no_memory(err);
        TRY(model_config_read(planner->folders, file, planner->config, err));
        planner->config_of = file;
    }
    *shapes = planner->config->blocks;
    *count = planner->config->block_count;
    return STATUS_OK;
}

static enum status plan_scaling(struct read_planner *planner, const struct scaled_weight *found,
                                struct scaling *scaling, struct error *err)
{
    struct block_shape_source config = {list_block_shapes, planner};
    TRY(scaled_weight_resolve(found, config, planner->arena, scaling, err));
    for (size_t i = 0; i < DECODER_INPUTS; i++)
        if (scaling->tensors[i])
            TRY(find_file(planner, scaling->tensors[i]->file, &scaling->files[i], err));
    return STATUS_OK;
}

static enum status refuse_cast(const struct scaled_weight *found, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST,
                     "the %s values are not the weights until they are scaled by \"%.*s\"; %s, or "
                     "add scale=none to cast the bare values",
                     found->weight->dtype->name, VIEW_ARGS(found->scale->name),
                     found->unsupported ? "fetch both as they are stored" : "add scale=apply");
}

/* `found` has no scale if none was looked for. */
static enum status plan_found(struct read_planner *planner, const struct scaled_weight *found,
                              const struct selector *selector, struct read_plan *plan,
                              struct error *err)
{
    const struct tensor *tensor = found->weight;
    struct model_file *file;
    struct tensor_selection selection;
    struct scaling scaling;
    bool applies = found->scale && selector->scale == SCALE_APPLY;
    if (applies) {
        TRY(plan_scaling(planner, found, &scaling, err));
        tensor = scaling.tensors[DECODER_WEIGHT];
    }
    TRY(find_file(planner, tensor->file, &file, err));
    TRY(selector_apply(selector, tensor->shape, planner->arena, &selection, err));
    selection.kernels = planner->kernels;
    selection.scaling = applies ? &scaling : NULL;
    TRY(read_plan_build(tensor, file, &selection, planner->arena, plan, err));
    plan->is_unscaled = found->scale && !applies;
    return STATUS_OK;
}

enum status read_planner_plan(struct read_planner *planner, const struct tensor *tensor,
                              const struct selector *selector, struct read_plan *plan,
                              struct error *err)
{
    struct scale_search search = search_of(planner);
    struct scaled_weight found = {tensor};
    struct selector chosen = *selector;
    if (selector->scale == SCALE_APPLY)
        TRY(scaled_weight_find(&search, tensor, &found, err));
    if (selector->keeps_integers && tensor->dtype->kind != DTYPE_KIND_FLOAT && !found.scale)
        chosen.dtype = NULL;
    if (selector->scale == SCALE_UNSAID && chosen.dtype) {
        TRY(scaled_weight_find(&search, tensor, &found, err));
        if (found.scale)
            return refuse_cast(&found, err);
    }
    return plan_found(planner, &found, &chosen, plan, err);
}

enum status read_planner_plan_values(struct read_planner *planner, const struct tensor *tensor,
                                     const struct selector *selector, struct read_plan *plan,
                                     struct error *err)
{
    struct scale_search search = search_of(planner);
    struct scaled_weight found;
    struct selector widened = *selector;
    TRY(scaled_weight_find(&search, tensor, &found, err));
    if (found.scale && selector->dtype && selector->scale == SCALE_UNSAID)
        return refuse_cast(&found, err);
    if (!selector->dtype && (tensor->dtype->bits == 4 || tensor->dtype->unpack))
        widened.dtype = dtype_f32();
    return plan_found(planner, &found, &widened, plan, err);
}
