/* Checks raw regions against their files, and stores them in the registry as a model. */
#include "store/tensors/registry/regions.h"

#include "store/tensors/registry/file_cache.h"
#include <inttypes.h>
#include <stdlib.h>

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct region *)left)->path, ((const struct region *)right)->path);
}

static int by_name(const void *left, const void *right)
{
    return view_compare(((const struct tensor *)left)->name, ((const struct tensor *)right)->name);
}

/* A region can show any bytes of any file, so what the operator hides stays hidden. */
static enum status find_file(const struct data_folders *folders, const char *given,
                             struct arena *arena, struct model_file *file, struct error *err)
{
    struct data_place place;
    int fd;
    TRY(confinement_locate(folders, given, arena, &place, err));
    if (data_folders_hide(folders, place.path))
        return error_set(err, STATUS_FORBIDDEN,
                         "\"%s\" is hidden by a leading dot or by --exclude; move it", given);
    *file = (struct model_file){place.path, place.relative};
    if (confinement_open(folders, place.path, &fd, &file->stamp, err) != STATUS_OK) {
        if (err->status == STATUS_BAD_FILE)
            err->status = STATUS_BAD_REQUEST;
        return error_context(err, "\"%s\"", given);
    }
    file_close(&fd);
    stamp_settle(file->stamp);
    file->target_hash = model_file_target(file->path);
    return STATUS_OK;
}

static enum status fit_in_file(struct tensor *tensor, const struct model_file *file,
                               struct error *err)
{
    uint64_t size = file->stamp.size;
    TRY(shape_bytes(tensor->shape, tensor->dtype, STATUS_BAD_REQUEST, &tensor->bytes, err));
    if (tensor->start > size || tensor->bytes > size - tensor->start)
        return error_set(err, STATUS_BAD_REQUEST,
                         "it takes %" PRIu64 " bytes from offset %" PRIu64
                         ", but \"%s\" has %" PRIu64 " in all",
                         tensor->bytes, tensor->start, file->relative, size);
    return STATUS_OK;
}

/* Files are listed in byte order of their paths, each once however it was written. */
static enum status list_files(const struct data_folders *folders, struct region *regions,
                              size_t count, struct arena *arena, struct model_draft *draft,
                              struct error *err)
{
    struct model_file file = {0};
    const char *given = NULL;
    qsort(regions, count, sizeof *regions, by_path);
    for (struct region *region = regions; region < regions + count; region++) {
        if (!given || strcmp(given, region->path) != 0) {
            given = region->path;
            TRY(find_file(folders, given, arena, &file, err));
        }
        region->path = file.path;
    }
    qsort(regions, count, sizeof *regions, by_path);
    for (size_t i = 0; i < count; i++) {
        if (!i || by_path(&regions[i - 1], &regions[i]))
            TRY(find_file(folders, regions[i].path, arena, &draft->files[draft->file_count++],
                          err));
        draft->tensors[i] = regions[i].tensor;
        draft->tensors[i].file = (uint32_t)draft->file_count - 1;
    }
    return STATUS_OK;
}

static enum status check_tensors(struct model_draft *draft, struct error *err)
{
    int64_t total_bits = 0;
    struct tensor *tensors = draft->tensors;
    qsort(tensors, draft->tensor_count, sizeof *tensors, by_name);
    for (struct tensor *tensor = tensors; tensor < tensors + draft->tensor_count; tensor++) {
        if (tensor > tensors && !by_name(tensor - 1, tensor))
            return error_set(err, STATUS_BAD_REQUEST, "two tensors are named \"%.*s\"",
                             VIEW_ARGS(tensor->name));
        if (view_is(tensor->name, "__metadata__"))
            return error_set(err, STATUS_BAD_REQUEST,
                             "safetensors reserves the name \"__metadata__\"; choose another");
        if (fit_in_file(tensor, &draft->files[tensor->file], err) != STATUS_OK)
            return error_context(err, "tensor \"%.*s\"", VIEW_ARGS(tensor->name));
        if (__builtin_add_overflow(total_bits, tensor->bytes * 8, &total_bits))
            return error_set(err, STATUS_BAD_REQUEST, "the regions have too many elements in all");
    }
    return STATUS_OK;
}

static struct hash version_of(const struct model_draft *draft)
{
    struct hash version = {0};
    for (size_t i = 0; i < draft->tensor_count; i++) {
        const struct tensor *tensor = &draft->tensors[i];
        const struct model_file *file = &draft->files[tensor->file];
        const struct view parts[] = {
            tensor->name,
            view_of(tensor->dtype->name),
            {(const char *)tensor->shape.dims, tensor->shape.rank * sizeof *tensor->shape.dims},
            {(const char *)&tensor->start, sizeof tensor->start},
            {(const char *)&file->stamp, sizeof file->stamp},
            view_of(file->relative),
        };
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            version = hash_join(version, hash_of(parts[part]));
    }
    return version;
}

static enum status put_unless_taken(struct txn *txn, const char *name,
                                    const struct model_draft *draft,
                                    struct replace_check may_replace, struct arena *arena,
                                    struct error *err)
{
    const char *source;
    struct model old;
    enum status status = registry_source_path(txn, name, &source, err);
    if (status == STATUS_OK && *source)
        return error_set(err, STATUS_CONFLICT,
                         "the name \"%s\" holds a model that was ingested; choose another, or "
                         "delete that one first",
                         name);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    bool replaces = status == STATUS_OK;
    if (replaces)
        TRY(registry_find_model(txn, view_of(name), &old, err));
    TRY(may_replace.check(may_replace.state, replaces ? &old.version : NULL, err));
    return registry_put(txn, name, draft, arena, err);
}

enum status regions_register(const struct store *store, const struct data_folders *folders,
                             const char *name, struct region *regions, size_t count,
                             struct replace_check may_replace, struct arena *arena,
                             struct error *err)
{
    struct txn txn;
    struct model_draft draft = {.source.path = "",
                                .metadata = view_of("{}"),
                                .files = arena_array(arena, count, sizeof *draft.files),
                                .tensors = arena_array(arena, count, sizeof *draft.tensors),
                                .tensor_count = count};
    if (!draft.files || !draft.tensors)
        return error_no_memory(err);
    TRY(list_files(folders, regions, count, arena, &draft, err));
    TRY(check_tensors(&draft, err));
    draft.version = version_of(&draft);
    TRY(txn_write(store->catalog, &txn, err));
    return txn_finish(&txn, put_unless_taken(&txn, name, &draft, may_replace, arena, err), err);
}
