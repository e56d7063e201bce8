/* Walks dicts, lists, tuples and modules. A value that is shared has a name for each way to it, so
 * a small pickle can have countless names. The steps, the tensors and the names have limits. */
#include "store/tensors/formats/torch_state.h"

#include "base/number.h"
#include "store/core/warnings.h"

enum { MAX_DEPTH = 200, MAX_STEPS = 1 << 26, MAX_TENSORS = 1 << 20, MAX_NAME_BYTES = 100000000 };

enum { MARK_ON_PATH = 1, MARK_BARREN, MARK_FOUND }; /* a barren value leads to no tensor */

/* The last step to a value. */
struct key_path {
    const struct key_path *before;
    const struct pickle_value *key; /* NULL for an index */
    size_t index;
};

struct state_walk {
    const struct torch_storages *storages;
    struct arena *arena;
    struct bytes tensors, name;
    size_t depth, steps, found, name_bytes;
    int64_t total_bits;
    size_t left_out;
    const char *first_left_out; /* its name and why */
};

static enum status too_much(const char *what, int limit, struct error *err)
{
    return error_set(err, STATUS_BAD_FILE, "the pickle has more than %d %s", limit, what);
}

/* False if a key is neither a string nor an integer. It stops once the names are too long. */
static bool write_name(struct state_walk *walk, const struct key_path *path)
{
    struct bytes *name = &walk->name;
    const struct pickle_value *key = path->key;
    bool is_named = !path->before || write_name(walk, path->before);
    if (walk->name_bytes + name->size > MAX_NAME_BYTES)
        return false;
    if (path->before)
        bytes_put_char(name, '.');
    if (!key || key->kind == PICKLE_INTEGER) {
        number_put_i64(name, key ? key->integer : (int64_t)path->index);
        return is_named;
    }
    bytes_put_view(name, key->kind == PICKLE_STRING ? key->string : view_of("?"));
    return is_named && key->kind == PICKLE_STRING;
}

static enum status leave_out(struct state_walk *walk, struct view name, const char *obstacle,
                             struct error *err)
{
    if (!walk->left_out++)
        walk->first_left_out = arena_printf(walk->arena, "\"%.*s\" %s", VIEW_ARGS(name), obstacle);
    return walk->first_left_out ? STATUS_OK : error_no_memory(err);
}

static enum status add_tensor(struct state_walk *walk, struct pickle_value *value,
                              const struct key_path *path, struct error *err)
{
    struct tensor tensor;
    const char *obstacle;
    bytes_clear(&walk->name);
    if (!path)
        bytes_put_text(&walk->name, "tensor");
    bool is_named = !path || write_name(walk, path);
    TRY(bytes_status(&walk->name, err));
    struct view name = {arena_copy(walk->arena, bytes_view(&walk->name)), walk->name.size};
    if (!name.data)
        return error_no_memory(err);
    walk->name_bytes += name.size;
    if (walk->name_bytes > MAX_NAME_BYTES)
        return too_much("bytes of tensors' names", MAX_NAME_BYTES, err);
    if (++walk->found > MAX_TENSORS)
        return too_much("tensors", MAX_TENSORS, err);

    value->mark = MARK_FOUND;
    if (!is_named || !view_is_utf8(name))
        return leave_out(walk, name, "has a key that is neither text nor an integer", err);
    if (view_is(name, "__metadata__"))
        return leave_out(walk, name, "has a name that safetensors reserves", err);
    if (torch_tensor_read(value, walk->storages, walk->arena, &tensor, &obstacle, err) != STATUS_OK)
        return error_context(err, "tensor \"%.*s\"", VIEW_ARGS(name));
    if (obstacle)
        return leave_out(walk, name, obstacle, err);
    if (__builtin_add_overflow(walk->total_bits, tensor.bytes * 8, &walk->total_bits))
        return error_set(err, STATUS_BAD_FILE, "the tensors have too many elements in all");
    tensor.name = name;
    bytes_put(&walk->tensors, &tensor, sizeof tensor);
    return bytes_status(&walk->tensors, err);
}

static enum status visit(struct state_walk *walk, struct pickle_value *value,
                         const struct key_path *path, struct error *err);

static enum status take_steps(struct state_walk *walk, size_t count, struct error *err)
{
    walk->steps += count;
    return walk->steps > MAX_STEPS ? too_much("ways to its values", MAX_STEPS, err) : STATUS_OK;
}

/* Python 2 passes an OrderedDict its items as a list of [key, value]. */
static enum status visit_listed_pairs(struct state_walk *walk, const struct pickle_value *pairs,
                                      const struct key_path *path, struct error *err)
{
    for (size_t i = 0; pickle_item(pickle_item(pairs, i), 1); i++) {
        const struct pickle_value *pair = pickle_item(pairs, i);
        TRY(visit(walk, pickle_item(pair, 1), &(struct key_path){path, pickle_item(pair, 0)}, err));
    }
    return STATUS_OK;
}

/* A whole torch.nn.Module is named as its state_dict() would be. */
static enum status visit_module(struct state_walk *walk, const struct pickle_value *state,
                                const struct key_path *path, struct error *err)
{
    TRY(take_steps(walk, state->items.count, err));
    for (size_t i = 0; i < state->items.count; i += 2) {
        const struct pickle_value *key = state->items.at[i];
        if (pickle_is_string(key, "_parameters") || pickle_is_string(key, "_buffers") ||
            pickle_is_string(key, "_modules"))
            TRY(visit(walk, state->items.at[i + 1], path, err));
    }
    return STATUS_OK;
}

static enum status visit_inside(struct state_walk *walk, const struct pickle_value *value,
                                const struct key_path *path, struct error *err)
{
    struct pickle_value **items = value->items.at;
    for (size_t i = 0; i < value->items.count; i++) {
        struct key_path step = {path, value->has_pairs ? items[i++] : NULL};
        step.index = i;
        TRY(visit(walk, items[i], &step, err));
    }
    if (value->kind != PICKLE_OBJECT)
        return STATUS_OK;
    if (pickle_is_global(value->callable, "collections", "OrderedDict"))
        return visit_listed_pairs(walk, pickle_item(value->arguments, 0), path, err);
    return value->state && value->state->has_pairs ? visit_module(walk, value->state, path, err)
                                                   : STATUS_OK;
}

static enum status visit(struct state_walk *walk, struct pickle_value *value,
                         const struct key_path *path, struct error *err)
{
    TRY(take_steps(walk, 1, err));
    if (value->mark == MARK_ON_PATH || value->mark == MARK_BARREN)
        return STATUS_OK;
    if (torch_is_tensor(value))
        return add_tensor(walk, torch_unwrap(value), path, err);
    if (++walk->depth > MAX_DEPTH)
        return too_much("levels of nesting", MAX_DEPTH, err);
    size_t found = walk->found;
    value->mark = MARK_ON_PATH;
    TRY(visit_inside(walk, value, path, err));
    value->mark = walk->found == found ? MARK_BARREN : 0;
    walk->depth--;
    return STATUS_OK;
}

#define SAVE_STATE_DICT "save a dict of them, such as a state_dict()"

static enum status report_omissions(const struct state_walk *walk, const struct pickle *pickle,
                                    struct bytes *warnings, struct error *err)
{
    size_t hidden = 0;
    for (const struct pickle_value *value = pickle->latest; value; value = value->earlier)
        hidden += value->mark != MARK_FOUND && torch_is_plain_tensor(value);
    if (!walk->tensors.size && walk->left_out)
        return error_set(err, STATUS_BAD_FILE, "none of its tensors can be served: %s",
                         walk->first_left_out);
    if (!walk->tensors.size && hidden)
        return error_set(err, STATUS_BAD_FILE,
                         "its tensors lie inside objects that only Python can rebuild; %s",
                         SAVE_STATE_DICT);
    if (!walk->tensors.size)
        warnings_add(warnings, "the file holds no tensors");
    if (walk->left_out)
        warnings_add(warnings, "tensors that cannot be served are left out: %zu; the first, %s",
                     walk->left_out, walk->first_left_out);
    if (hidden)
        warnings_add(warnings,
                     "tensors inside objects that only Python can rebuild are left out: %zu; %s",
                     hidden, SAVE_STATE_DICT);
    return STATUS_OK;
}

static enum status list(struct state_walk *walk, const struct pickle *pickle,
                        struct file_header *header, struct bytes *warnings, struct error *err)
{
    TRY(visit(walk, pickle->root, NULL, err));
    TRY(report_omissions(walk, pickle, warnings, err));
    header->count = walk->tensors.size / sizeof *header->tensors;
    header->tensors = arena_alloc(walk->arena, walk->tensors.size);
    if (!header->tensors)
        return error_no_memory(err);
    if (header->count)
        memcpy(header->tensors, walk->tensors.data, walk->tensors.size);
    return tensors_sort(header->tensors, header->count, err);
}

enum status torch_state_list(const struct pickle *pickle, const struct torch_storages *storages,
                             struct arena *arena, struct file_header *header,
                             struct bytes *warnings, struct error *err)
{
    struct state_walk walk = {storages, arena};
    enum status status = list(&walk, pickle, header, warnings, err);
    bytes_close(&walk.tensors);
    bytes_close(&walk.name);
    return status;
}
