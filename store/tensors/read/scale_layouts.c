/* Finds a weight's scale by its name, and works out which elements each scale is for. Whatever is
 * in doubt is refused, since a wrong guess gives numbers that look right. */
#include "store/tensors/read/scale_layouts.h"

#include "store/json/raw_json.h"

enum { USUAL_BLOCK = 128, MXFP4_BLOCK = 32 };

enum scale_kind {
    SCALE_OF_F8_OR_I8,
    SCALE_OF_F8,
    SCALE_SCB,
    SCALE_MXFP4,
    SCALE_UNSUPPORTED,
};

/* A weight named STEM + weight_suffix has the scale STEM + scale_suffix. The first row wins. */
static const struct scale_layout {
    const char *weight_suffix, *scale_suffix;
    enum scale_kind kind;
    const char *name; /* of an unsupported one */
} LAYOUTS[] = {
    {"", "_scale", SCALE_OF_F8_OR_I8},
    {"", "_scale_inv", SCALE_OF_F8},
    {"weight", "scale_weight", SCALE_OF_F8},
    {"weight", "SCB", SCALE_SCB},
    {"_blocks", "_scales", SCALE_MXFP4},
    {".blocks", ".scales", SCALE_MXFP4},
    {"", ".absmax", SCALE_UNSUPPORTED, "NF4 or FP4 of bitsandbytes"},
    {"_packed", "_scale", SCALE_UNSUPPORTED, "packed integers or NVFP4 of compressed-tensors"},
    {"qweight", "scales", SCALE_UNSUPPORTED, "GPTQ or AWQ"},
    {"weight", "scales", SCALE_UNSUPPORTED, "packed integers of MLX"},
    {"weight", "scale", SCALE_OF_F8},
};

#define ZERO_POINT "_zero_point"

/* Tensors whose presence shows that the scale is not all there is to it. */
static const struct scale_layout COMPLICATIONS[] = {
    {"", "_scale_2", .name = "NVFP4"},
    {"", "_global_scale", .name = "NVFP4"},
    {"", "_g_idx", .name = "groups in activation order"},
    {"", "_offset", .name = "integers with an offset"},
};

/* The tensor named as `tensor` is, but with `new` in place of the suffix `old`; or NULL. */
static enum status find_beside(const struct scale_search *search, const struct tensor *tensor,
                               const char *old, const char *new, const struct tensor **found,
                               struct error *err)
{
    struct view stem = tensor->name;
    *found = NULL;
    if (stem.size < strlen(old) || !view_is(view_after(stem, stem.size - strlen(old)), old))
        return STATUS_OK;
    stem.size -= strlen(old);
    struct bytes name = {0};
    struct tensor beside;
    bytes_put_view(&name, stem);
    bytes_put_text(&name, new);
    enum status status = bytes_status(&name, err);
    if (status == STATUS_OK)
        status = registry_find_tensor(search->txn, search->model, bytes_view(&name), search->arena,
                                      &beside, err);
    if (status == STATUS_OK) {
        struct tensor *kept = arena_alloc(search->arena, sizeof *kept);
        beside.name.data = arena_copy(search->arena, beside.name);
        if (kept && beside.name.data)
            *found = memcpy(kept, &beside, sizeof beside);
        else
            status = error_no_memory(err);
    }
    bytes_close(&name);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static bool is(const struct tensor *tensor, const char *dtype)
{
    return !strcmp(tensor->dtype->name, dtype);
}

static bool is_integer(const struct dtype *dtype)
{
    return dtype->kind == DTYPE_KIND_SIGNED || dtype->kind == DTYPE_KIND_UNSIGNED;
}

static bool is_small_float(const struct dtype *dtype)
{
    return dtype->kind == DTYPE_KIND_FLOAT && dtype_is_real(dtype) && dtype->bits <= 8;
}

/* NULL if the dtypes are those of its layout; else what it seems to be. */
static const char *judge_dtypes(const struct scaled_weight *found)
{
    const struct tensor *weight = found->weight, *scale = found->scale;
    enum scale_kind kind = found->layout->kind;
    bool has_exponent = is(scale, "U8") || is(scale, "F8_E8M0");
    bool has_float = scale->dtype->kind == DTYPE_KIND_FLOAT && scale->dtype->bits >= 16;
    if (kind == SCALE_UNSUPPORTED)
        return found->layout->name;
    if (weight->big_endian || scale->big_endian ||
        (found->zero_point && found->zero_point->big_endian))
        return "big-endian";
    if (kind == SCALE_MXFP4)
        return is(weight, "U8") && has_exponent ? NULL : "blocks other than MXFP4";
    if (kind == SCALE_SCB)
        return is(weight, "I8") && has_float ? NULL : "SCB beside something other than int8";
    if (is_integer(weight->dtype)) {
        bool is_int8 = is(weight, "I8") && kind == SCALE_OF_F8_OR_I8 && has_float;
        return is_int8 ? NULL : "integers that may be packed, as FP4 is";
    }
    if (weight->dtype->bits == 4)
        return has_exponent ? NULL : "FP4 whose scale is no exponent";
    return has_float || has_exponent ? NULL : "FP8 whose scale is neither a float nor an exponent";
}

/* ComfyUI uses the usual names for int8 that is rotated, and for scales that are tiled. */
static enum status is_from_comfy(const struct scale_search *search, const struct tensor *weight,
                                 bool *is_comfy, struct error *err)
{
    const struct tensor *mark;
    struct model_details details;
    struct raw_json key, value;
    TRY(find_beside(search, weight, "weight", "comfy_quant", &mark, err));
    TRY(registry_details(search->txn, search->model, &details, err));
    *is_comfy = mark != NULL;
    while (!*is_comfy && raw_json_next_member(&details.metadata, &key, &value))
        *is_comfy = raw_json_is(key, "_quantization_metadata");
    return STATUS_OK;
}

static enum status judge(const struct scale_search *search, struct scaled_weight *found,
                         struct error *err)
{
    const struct tensor *weight = found->weight, *complication;
    bool is_comfy = false;
    TRY(find_beside(search, weight, "", ZERO_POINT, &found->zero_point, err));
    found->unsupported = judge_dtypes(found);
    for (size_t i = 0; !found->layout->name && i < COUNT_OF(COMPLICATIONS); i++) {
        TRY(find_beside(search, weight, "", COMPLICATIONS[i].scale_suffix, &complication, err));
        if (complication)
            found->unsupported = COMPLICATIONS[i].name;
    }
    if (!found->unsupported &&
        (is_integer(weight->dtype) || shape_elements(found->scale->shape) > 1))
        TRY(is_from_comfy(search, weight, &is_comfy, err));
    if (is_comfy)
        found->unsupported = "ComfyUI's own, which may be rotated or tiled";
    return STATUS_OK;
}

enum status scaled_weight_find(const struct scale_search *search, const struct tensor *weight,
                               struct scaled_weight *found, struct error *err)
{
    *found = (struct scaled_weight){weight};
    if (!is_integer(weight->dtype) && !is_small_float(weight->dtype))
        return STATUS_OK;
    for (size_t i = 0; !found->scale && i < COUNT_OF(LAYOUTS); i++) {
        found->layout = &LAYOUTS[i];
        TRY(find_beside(search, weight, LAYOUTS[i].weight_suffix, LAYOUTS[i].scale_suffix,
                        &found->scale, err));
    }
    return found->scale ? judge(search, found, err) : STATUS_OK;
}

static enum status is_owned_as(const struct scale_search *search, const struct tensor *tensor,
                               const char *suffix, const char *weight_suffix, bool *is_owned,
                               struct error *err)
{
    const struct tensor *weight;
    struct scaled_weight found = {0};
    TRY(find_beside(search, tensor, suffix, weight_suffix, &weight, err));
    if (weight)
        TRY(scaled_weight_find(search, weight, &found, err));
    *is_owned = found.scale && !found.unsupported &&
                (view_equals(found.scale->name, tensor->name) ||
                 (found.zero_point && view_equals(found.zero_point->name, tensor->name)));
    return STATUS_OK;
}

enum status scaled_weight_owns(const struct scale_search *search, const struct tensor *tensor,
                               bool *is_owned, struct error *err)
{
    TRY(is_owned_as(search, tensor, ZERO_POINT, "", is_owned, err));
    for (size_t i = 0; !*is_owned && i < COUNT_OF(LAYOUTS); i++)
        TRY(is_owned_as(search, tensor, LAYOUTS[i].scale_suffix, LAYOUTS[i].weight_suffix, is_owned,
                        err));
    return STATUS_OK;
}

static enum status refuse(const struct scaled_weight *found, const char *why, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST,
                     "the scale \"%.*s\" cannot be applied: %s; fetch the tensors as they are "
                     "stored",
                     VIEW_ARGS(found->scale->name), why);
}

static bool start_alike(struct shape a, struct shape b, size_t axes)
{
    return !axes || !memcmp(a.dims, b.dims, axes * sizeof *a.dims);
}

static struct tensor *copy_as(const struct tensor *tensor, const char *dtype, struct arena *arena)
{
    struct tensor *copy = arena_alloc(arena, sizeof *copy);
    if (copy) {
        *copy = *tensor;
        copy->dtype = dtype_named(view_of(dtype));
    }
    return copy;
}

/* Bytes of [..., groups, 16] are F4 of [..., groups × 32]. */
static enum status resolve_mxfp4(const struct scaled_weight *found, struct arena *arena,
                                 struct scaling *scaling, struct error *err)
{
    struct shape packed = found->weight->shape, scales = found->scale->shape;
    if (!scales.rank || packed.rank != scales.rank + 1 ||
        !start_alike(packed, scales, scales.rank) || packed.dims[scales.rank] != MXFP4_BLOCK / 2 ||
        !tensor_is_in_c_order(found->weight))
        return refuse(found, "MXFP4 needs 16 consecutive bytes for each scale", err);
    struct tensor *weight = copy_as(found->weight, "F4", arena);
    uint64_t *dims = arena_array(arena, scales.rank, sizeof *dims);
    if (!weight || !dims)
        return error_no_memory(err);
    memcpy(dims, scales.dims, scales.rank * sizeof *dims);
    dims[scales.rank - 1] *= MXFP4_BLOCK;
    weight->shape = (struct shape){scales.rank, dims};
    scaling->tensors[DECODER_WEIGHT] = weight;
    scaling->columns = shape_elements(weight->shape);
    scaling->block_columns = MXFP4_BLOCK;
    return STATUS_OK;
}

static bool covers(uint64_t size, uint64_t block, uint64_t count)
{
    return block && (size - 1) / block + 1 == count;
}

/* The size of `count` blocks, if no other gives other values; else 0. */
static uint64_t evident_block(uint64_t size, uint64_t count)
{
    return count == 1 ? size : count == size;
}

/* With no config to ask: the usual size, or else a power of two that leaves nothing over. */
static uint64_t likely_block(uint64_t size, uint64_t count)
{
    if (evident_block(size, count))
        return evident_block(size, count);
    if (covers(size, USUAL_BLOCK, count))
        return USUAL_BLOCK;
    return size % count == 0 && __builtin_popcountll(size / count) == 1 ? size / count : 0;
}

/* `grid` counts the blocks. 576 rows with 5 scales may be in blocks of 116 to 143, so ask. */
static enum status choose_block(const struct scaled_weight *found, struct block_shape grid,
                                struct block_shape_source config, struct scaling *scaling,
                                struct error *err)
{
    const struct block_shape *stated;
    size_t count;
    struct block_shape evident = {evident_block(scaling->rows, grid.rows),
                                  evident_block(scaling->columns, grid.columns)};
    struct block_shape block = evident;
    if (!evident.rows || !evident.columns) {
        TRY(config.list(config.state, found->weight, &stated, &count, err));
        block = (struct block_shape){0};
        if (!count)
            block = (struct block_shape){likely_block(scaling->rows, grid.rows),
                                         likely_block(scaling->columns, grid.columns)};
        for (size_t i = 0; i < count; i++) {
            struct block_shape next = {evident.rows ? evident.rows : stated[i].rows,
                                       evident.columns ? evident.columns : stated[i].columns};
            if (!covers(scaling->rows, stated[i].rows, grid.rows) ||
                !covers(scaling->columns, stated[i].columns, grid.columns))
                continue;
            if (block.rows && (block.rows != next.rows || block.columns != next.columns))
                return refuse(found, "config.json has two block sizes that fit its shape", err);
            block = next;
        }
        if (!block.rows || !block.columns)
            return refuse(found,
                          count ? "no block size in config.json fits its shape"
                                : "its shape does not tell the size of a block, and no config.json "
                                  "beside it has a weight_block_size under quantization_config",
                          err);
    }
    scaling->block_rows = block.rows;
    scaling->block_columns = block.columns;
    return STATUS_OK;
}

static enum status resolve_blocks(const struct scaled_weight *found,
                                  struct block_shape_source config, struct scaling *scaling,
                                  struct error *err)
{
    struct shape weight = found->weight->shape, scale = found->scale->shape;
    uint64_t elements = shape_elements(weight), scales = shape_elements(scale);
    scaling->columns = scaling->block_columns = elements;
    if (scales == 1 || !elements)
        return STATUS_OK;
    /* A vector that is named plain "scale" is as likely to be the weight of a norm. */
    bool is_vector = scale.rank == 1 && strcmp(found->layout->scale_suffix, "scale") != 0;
    if (weight.rank && (is_vector || scale.rank == weight.rank) && scales == weight.dims[0] &&
        scale.dims[0] == scales) {
        scaling->block_columns = elements / scales;
        return STATUS_OK;
    }
    size_t rank = weight.rank;
    if (!scales || rank < 2 || scale.rank != rank || !start_alike(weight, scale, rank - 2))
        return refuse(found, "its shape is not that of a scale by tensor, row or block", err);
    scaling->rows = weight.dims[rank - 2];
    scaling->columns = weight.dims[rank - 1];
    struct block_shape grid = {scale.dims[rank - 2], scale.dims[rank - 1]};
    return choose_block(found, grid, config, scaling, err);
}

enum status scaled_weight_resolve(const struct scaled_weight *found,
                                  struct block_shape_source config, struct arena *arena,
                                  struct scaling *scaling, struct error *err)
{
    const struct tensor *scale = found->scale, *zero_point = found->zero_point;
    if (found->unsupported) {
        const char *why = arena_printf(arena, "the layout is %s", found->unsupported);
        return why ? refuse(found, why, err) : error_no_memory(err);
    }
    if (zero_point &&
        (!dtype_is_real(zero_point->dtype) || zero_point->shape.rank != scale->shape.rank ||
         !start_alike(zero_point->shape, scale->shape, scale->shape.rank)))
        return refuse(found, "the zero point is not one number for each scale", err);
    if (is(scale, "U8") && !(scale = copy_as(scale, "F8_E8M0", arena)))
        return error_no_memory(err);
    *scaling = (struct scaling){.tensors = {found->weight, scale, zero_point},
                                .rows = 1,
                                .block_rows = 1,
                                .divisor = found->layout->kind == SCALE_SCB ? 127 : 1};
    return found->layout->kind == SCALE_MXFP4 ? resolve_mxfp4(found, arena, scaling, err)
                                              : resolve_blocks(found, config, scaling, err);
}
