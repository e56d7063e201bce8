/* Looks up a tensor and its file in the registry, and builds the plan for what a client asked. */
#include "store/tensors/read/read_planner.h"

static const char *const SCALE_SUFFIXES[] = {"_scale", "_scale_inv"};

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
    size_t dims_bytes = walked->shape.rank * sizeof *walked->shape.dims;
    struct tensor *kept = arena_alloc(planner->arena, sizeof *kept + dims_bytes);
    char *name = arena_copy(planner->arena, walked->name);
    if (!kept || !name)
        return error_no_memory(err);
    *kept = *walked;
    kept->name.data = name;
    kept->shape.dims = memcpy(kept + 1, walked->shape.dims, dims_bytes);
    *tensor = kept;
    return STATUS_OK;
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

static enum status refuse_if_scaled(struct read_planner *planner, const struct tensor *tensor,
                                    struct bytes *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(SCALE_SUFFIXES); i++) {
        const struct tensor *scale;
        bytes_clear(name);
        bytes_put_view(name, tensor->name);
        bytes_put_text(name, SCALE_SUFFIXES[i]);
        TRY(bytes_status(name, err));
        enum status status = read_planner_find(planner, bytes_view(name), &scale, err);
        if (status == STATUS_NOT_FOUND)
            continue;
        TRY(status);
        return error_set(err, STATUS_BAD_REQUEST,
                         "the %s values are not the weights until they are scaled by \"%.*s\"; "
                         "fetch both as they are stored, or add scale=none to cast the bare values",
                         tensor->dtype->name, VIEW_ARGS(scale->name));
    }
    return STATUS_OK;
}

enum status read_planner_plan(struct read_planner *planner, const struct tensor *tensor,
                              const struct selector *selector, struct read_plan *plan,
                              struct error *err)
{
    struct model_file *file;
    struct tensor_selection selection;
    const struct dtype *dtype = tensor->dtype;
    if (selector->dtype && !selector->ignores_scale && dtype_is_real(dtype) &&
        dtype->kind == DTYPE_KIND_FLOAT && dtype->bits <= 8) {
        struct bytes name = {0};
        enum status status = refuse_if_scaled(planner, tensor, &name, err);
        bytes_close(&name);
        TRY(status);
    }
    TRY(find_file(planner, tensor->file, &file, err));
    TRY(selector_apply(selector, tensor->shape, planner->arena, &selection, err));
    selection.kernels = planner->kernels;
    return read_plan_build(tensor, file, &selection, planner->arena, plan, err);
}

enum status read_planner_plan_values(struct read_planner *planner, const struct tensor *tensor,
                                     const struct selector *selector, struct read_plan *plan,
                                     struct error *err)
{
    struct selector widened = *selector;
    if (tensor->dtype->bits == 4 && !selector->dtype) {
        widened.dtype = dtype_named(view_of("F32"));
        widened.ignores_scale = true;
    }
    return read_planner_plan(planner, tensor, &widened, plan, err);
}
