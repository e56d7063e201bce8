/* Reads the references to storages and the calls that rebuild tensors. They have these forms:
 *
 *   ('storage', class, key, device, elements[, None or (key, offset, elements)])
 *   _rebuild_tensor(storage, offset, shape, strides)
 *   _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks[, flags])
 *   _rebuild_tensor_v3(storage, offset, shape, strides, requires_grad, hooks, dtype[, flags])
 *
 * Offsets and strides count the tensor's elements. An untyped storage's elements are bytes. */
#include "store/tensors/formats/torch_tensor.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_KEY_BYTES = 200, MAX_WRAPPERS = 4 };

/* A stride of 0 lets a few bytes stand for any number of elements. */
static const uint64_t MAX_EXPANDED_BYTES = 1ULL << 32;

/* A dtype is named by the class of its storage, or else by itself. */
static const struct torch_dtype {
    const char *name;
    const char *served_as; /* NULL if slabd lacks it */
    unsigned bytes;
} TORCH_DTYPES[] = {
    {"DoubleStorage", "F64", 8},
    {"FloatStorage", "F32", 4},
    {"HalfStorage", "F16", 2},
    {"BFloat16Storage", "BF16", 2},
    {"LongStorage", "I64", 8},
    {"IntStorage", "I32", 4},
    {"ShortStorage", "I16", 2},
    {"CharStorage", "I8", 1},
    {"ByteStorage", "U8", 1},
    {"BoolStorage", "BOOL", 1},
    {"ComplexFloatStorage", "C64", 8},
    {"ComplexDoubleStorage", NULL, 16},
    {"QInt32Storage", NULL, 4},
    {"QInt8Storage", NULL, 1},
    {"QUInt8Storage", NULL, 1},
    {"QUInt4x2Storage", NULL, 1},
    {"QUInt2x4Storage", NULL, 1},
    {"UntypedStorage", "U8", 1},
    {"_UntypedStorage", "U8", 1},
    {"uint16", "U16", 2},
    {"uint32", "U32", 4},
    {"uint64", "U64", 8},
    {"float8_e4m3fn", "F8_E4M3", 1},
    {"float8_e5m2", "F8_E5M2", 1},
    {"float8_e4m3fnuz", "F8_E4M3FNUZ", 1},
    {"float8_e5m2fnuz", "F8_E5M2FNUZ", 1},
    {"float8_e8m0fnu", "F8_E8M0", 1},
    {"float4_e2m1fn_x2", "F4", 1},
};

/* Functions of torch._utils. */
static const struct rebuilder {
    const char *name;
    size_t dtype_at, flags_at; /* among its arguments; 0 if it has none */
    const char *obstacle;
} REBUILDERS[] = {
    {"_rebuild_tensor"},
    {"_rebuild_tensor_v2", .flags_at = 6},
    {"_rebuild_tensor_v3", .dtype_at = 6, .flags_at = 7},
    {"_rebuild_sparse_tensor", .obstacle = "is sparse"},
    {"_rebuild_sparse_csr_tensor", .obstacle = "is sparse"},
    {"_rebuild_qtensor", .obstacle = "is one of torch's quantised tensors"},
    {"_rebuild_nested_tensor", .obstacle = "is a nested tensor"},
    {"_rebuild_meta_tensor_no_storage", .obstacle = "is on the meta device, so it has no data"},
};
static const struct rebuilder UNKNOWN_REBUILDER = {.obstacle = "is not a plain dense tensor"};

static const struct torch_dtype *find_dtype(const struct pickle_value *global)
{
    if (!global || global->kind != PICKLE_GLOBAL ||
        !view_starts_with(global->module, view_of("torch")))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(TORCH_DTYPES); i++)
        if (view_is(global->name, TORCH_DTYPES[i].name))
            return &TORCH_DTYPES[i];
    return NULL;
}

static bool is_storage(const struct pickle_value *value)
{
    return value && value->kind == PICKLE_PERSISTENT &&
           pickle_is_string(pickle_item(value->arguments, 0), "storage");
}

static enum status read_storage(const struct pickle_value *id, struct torch_storage *storage,
                                struct error *err)
{
    const struct torch_dtype *dtype = find_dtype(pickle_item(id, 1));
    const struct pickle_value *key = pickle_item(id, 2);
    *storage = (struct torch_storage){0};
    if (!key || key->kind != PICKLE_STRING || key->string.size > MAX_KEY_BYTES)
        return error_set(err, STATUS_BAD_FILE, "the pickle names a storage without a proper key");
    storage->key = key->string;
    if (!dtype || !pickle_to_u64(pickle_item(id, 4), &storage->elements) ||
        __builtin_mul_overflow(storage->elements, dtype->bytes, &storage->bytes))
        return error_set(err, STATUS_BAD_FILE, "storage \"%.*s\" has an unknown type or a bad size",
                         VIEW_ARGS(storage->key));
    return STATUS_OK;
}

static int by_key(const void *left, const void *right)
{
    const struct torch_storage *a = left, *b = right;
    return view_compare(a->key, b->key);
}

enum status torch_storages_list(const struct pickle *pickle, struct arena *arena,
                                struct torch_storages *storages, struct error *err)
{
    size_t count = 0;
    for (const struct pickle_value *value = pickle->latest; value; value = value->earlier)
        count += is_storage(value);
    struct torch_storage *at = arena_array(arena, count, sizeof *at), *next = at;
    *storages = (struct torch_storages){at};
    if (!at)
        return error_no_memory(err);
    for (const struct pickle_value *value = pickle->latest; value; value = value->earlier)
        if (is_storage(value))
            TRY(read_storage(value->arguments, next++, err));
    qsort(at, count, sizeof *at, by_key);
    for (size_t i = 0; i < count; i++) {
        const struct torch_storage *last = storages->count ? &at[storages->count - 1] : NULL;
        if (!last || by_key(last, &at[i]))
            at[storages->count++] = at[i];
        else if (last->bytes != at[i].bytes || last->elements != at[i].elements)
            return error_set(err, STATUS_BAD_FILE, "the pickle gives storage \"%.*s\" two sizes",
                             VIEW_ARGS(last->key));
    }
    return STATUS_OK;
}

struct torch_storage *torch_storages_find(const struct torch_storages *storages, struct view key)
{
    struct torch_storage wanted = {key};
    return bsearch(&wanted, storages->at, storages->count, sizeof wanted, by_key);
}

/* A tensor that is a subclass, or has attributes, is
 * _rebuild_from_type_v2(function, type, arguments, state). */
static bool is_subclass(const struct pickle_value *value)
{
    return value->kind == PICKLE_OBJECT &&
           (pickle_is_global(value->callable, "torch._tensor", "_rebuild_from_type_v2") ||
            pickle_is_global(value->callable, "torch._tensor", "_rebuild_from_type") ||
            pickle_is_global(value->callable, "torch.tensor", "_rebuild_from_type"));
}

/* Returns NULL unless the value is a call of one, whose `arguments` it then gives. */
static const struct rebuilder *find_rebuilder(const struct pickle_value *value,
                                              const struct pickle_value **arguments)
{
    if (value->kind != PICKLE_OBJECT)
        return NULL;
    const struct pickle_value *function = value->callable;
    *arguments = value->arguments;
    if (is_subclass(value)) {
        function = pickle_item(value->arguments, 0);
        *arguments = pickle_item(value->arguments, 2);
    }
    for (size_t i = 0; i < COUNT_OF(REBUILDERS); i++)
        if (pickle_is_global(function, "torch._utils", REBUILDERS[i].name))
            return &REBUILDERS[i];
    bool is_other = function && function->kind == PICKLE_GLOBAL &&
                    view_starts_with(function->module, view_of("torch.")) &&
                    view_starts_with(function->name, view_of("_rebuild_"));
    return is_other || is_subclass(value) ? &UNKNOWN_REBUILDER : NULL;
}

static bool is_parameter(const struct pickle_value *value)
{
    return value->kind == PICKLE_OBJECT && pickle_item(value->arguments, 0) &&
           (pickle_is_global(value->callable, "torch._utils", "_rebuild_parameter") ||
            pickle_is_global(value->callable, "torch._utils", "_rebuild_parameter_with_state") ||
            pickle_is_global(value->callable, "torch.nn.parameter", "Parameter"));
}

bool torch_is_tensor(const struct pickle_value *value)
{
    const struct pickle_value *arguments;
    return is_parameter(value) || find_rebuilder(value, &arguments);
}

bool torch_is_plain_tensor(const struct pickle_value *value)
{
    const struct pickle_value *arguments;
    const struct rebuilder *rebuilder = find_rebuilder(value, &arguments);
    return rebuilder && !rebuilder->obstacle;
}

struct pickle_value *torch_unwrap(struct pickle_value *value)
{
    for (int i = 0; i < MAX_WRAPPERS && is_parameter(value); i++)
        value = pickle_item(value->arguments, 0);
    return value;
}

/* A tensor's numbers as torch has them. */
struct torch_view {
    uint64_t offset;
    size_t rank;
    uint64_t dims[MAX_RANK], strides[MAX_RANK];
};

static bool read_view(const struct pickle_value *arguments, struct torch_view *view)
{
    const struct pickle_value *dims = pickle_item(arguments, 2);
    const struct pickle_value *strides = pickle_item(arguments, 3);
    if (!dims || !strides)
        return false;
    if (dims->kind == PICKLE_OBJECT && pickle_is_global(dims->callable, "torch", "Size"))
        dims = pickle_item(dims->arguments, 0);
    if (!dims || dims->kind != PICKLE_TUPLE || dims->items.count > MAX_RANK ||
        strides->kind != PICKLE_TUPLE || strides->items.count != dims->items.count)
        return false;
    view->rank = dims->items.count;
    for (size_t axis = 0; axis < view->rank; axis++)
        if (!pickle_to_u64(pickle_item(dims, axis), &view->dims[axis]) ||
            !pickle_to_u64(pickle_item(strides, axis), &view->strides[axis]))
            return false;
    return pickle_to_u64(pickle_item(arguments, 1), &view->offset);
}

static bool is_empty(const struct torch_view *view)
{
    for (size_t axis = 0; axis < view->rank; axis++)
        if (!view->dims[axis])
            return true;
    return false;
}

static bool fits(const struct torch_view *view, uint64_t elements)
{
    uint64_t last = view->offset, reach;
    for (size_t axis = 0; axis < view->rank; axis++)
        if (__builtin_mul_overflow(view->dims[axis] - 1, view->strides[axis], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return last < elements;
}

/* Before version 0.4, a storage could itself be a part of another. */
static bool add_storage_offset(const struct pickle_value *id, struct torch_view *view)
{
    const struct pickle_value *part = pickle_item(id, 5);
    uint64_t offset = 0;
    if (part && part->kind != PICKLE_NONE && !pickle_to_u64(pickle_item(part, 1), &offset))
        return false;
    view->offset += offset; /* both are below 2^63 */
    return true;
}

/* Torch counts a byte of two 4-bit floats as one element. False if a row's bytes lie apart. */
static bool split_pairs(struct torch_view *view)
{
    size_t last = view->rank - 1;
    if (!view->rank || (view->dims[last] > 1 && view->strides[last] != 1 && !is_empty(view)))
        return false;
    for (size_t axis = 0; axis < last; axis++)
        view->strides[axis] *= 2;
    view->dims[last] *= 2;
    view->strides[last] = 1;
    return true;
}

static bool has_any_flag(const struct pickle_value *flags)
{
    return flags && flags->items.count;
}

static enum status place_view(struct torch_view *view, const struct torch_storage *storage,
                              const struct torch_dtype *dtype, struct tensor *tensor,
                              struct error *err)
{
    tensor->start = storage->start;
    if (is_empty(view))
        return STATUS_OK;
    if (!fits(view, storage->bytes / dtype->bytes))
        return error_set(err, STATUS_BAD_FILE,
                         "it reaches past the %" PRIu64 " bytes of storage \"%.*s\"",
                         storage->bytes, VIEW_ARGS(storage->key));
    tensor->start += view->offset * dtype->bytes;
    return STATUS_OK;
}

enum status torch_tensor_read(const struct pickle_value *value,
                              const struct torch_storages *storages, struct arena *arena,
                              struct tensor *tensor, const char **obstacle, struct error *err)
{
    struct torch_view view;
    const struct pickle_value *arguments;
    const struct rebuilder *rebuilder = find_rebuilder(value, &arguments);
    *obstacle = (rebuilder ? rebuilder : &UNKNOWN_REBUILDER)->obstacle;
    if (!rebuilder || *obstacle)
        return STATUS_OK;

    const struct pickle_value *reference = pickle_item(arguments, 0);
    if (reference && reference->kind == PICKLE_OBJECT) {
        *obstacle = "has its data inside the pickle";
        return STATUS_OK;
    }
    if (!is_storage(reference) || !read_view(arguments, &view) ||
        !add_storage_offset(reference->arguments, &view))
        return error_set(err, STATUS_BAD_FILE,
                         "it lacks a storage, an offset, or a shape and strides of at most %d axes",
                         MAX_RANK);
    const struct pickle_value *id = reference->arguments, *key = pickle_item(id, 2);
    const struct torch_dtype *dtype = find_dtype(
        rebuilder->dtype_at ? pickle_item(arguments, rebuilder->dtype_at) : pickle_item(id, 1));
    if (!dtype || !dtype->served_as)
        *obstacle = "has a dtype that slabd lacks, such as complex128";
    else if (rebuilder->flags_at && has_any_flag(pickle_item(arguments, rebuilder->flags_at)))
        *obstacle = "is stored negated or conjugated; save its resolve_conj().resolve_neg()";
    if (!dtype || *obstacle)
        return STATUS_OK;

    const struct torch_storage *storage = torch_storages_find(storages, key->string);
    *tensor = (struct tensor){.dtype = dtype_named(view_of(dtype->served_as)),
                              .shape = {view.rank, view.dims},
                              .big_endian = storages->big_endian && dtype->bytes > 1};
    TRY(place_view(&view, storage, dtype, tensor, err));
    if (tensor->dtype->bits == 4 && !split_pairs(&view)) {
        *obstacle = "has pairs of 4-bit floats that are not in rows";
        return STATUS_OK;
    }
    TRY(shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_FILE, &tensor->bytes, err));
    if (tensor->bytes > storage->bytes && tensor->bytes > MAX_EXPANDED_BYTES)
        *obstacle = "repeats its elements to more than 4 GiB";
    tensor_set_strides(tensor, view.strides);
    return tensor_keep_shape(tensor, arena, err);
}
