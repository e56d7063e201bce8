/* Opens each file of a model, has its container list the tensors, and checks shards against
 * their index, or the files of a split against each other. The result is a draft for the registry.
 */
#include "store/tensors/registry/model_reader.h"

#include "store/core/warnings.h"
#include "store/tensors/formats/metadata.h"
#include "store/tensors/formats/shard_index.h"
#include "store/tensors/registry/file_cache.h"

#include <inttypes.h>

enum { MAX_SPLIT_TENSORS = 1 << 20 };

/* A model as it is being read. */
struct model_reader {
    const struct model_source *source;
    struct arena arena;
    struct model_draft draft;
    struct bytes *warnings;
};

/* Closes a file that was read with the result `status`. A change explains any other failure. */
static enum status finish_file(int fd, struct stamp before, enum status status, struct error *err)
{
    struct stamp after;
    enum status stamped = file_stamp(fd, &after, err);
    file_close(&fd);
    TRY(stamped);
    if (!stamp_equals(before, after))
        return error_set(err, STATUS_CONFLICT,
                         "the file changed while it was read; ingest it when it is complete");
    return status;
}

/* The data is never read, so the stamp stands for it. */
static void add_to_version(struct hash *version, struct view header, struct stamp stamp)
{
    struct hash data = hash_of((struct view){(const char *)&stamp, sizeof stamp});
    *version = hash_join(*version, hash_join(hash_of(header), data));
}

static enum status read_header(struct model_reader *reader, const struct container *container,
                               struct model_file *file, struct arena *arena,
                               struct file_header *header, struct error *err)
{
    int fd;
    TRY(confinement_open(reader->source->folders, file->path, &fd, &file->stamp, err));
    *header = (struct file_header){0};
    stamp_settle(file->stamp);
    file->target_hash = model_file_target(file->path);
    enum status status =
        container->read_header(fd, file->stamp.size, arena, header, reader->warnings, err);
    TRY(finish_file(fd, file->stamp, status, err));
    add_to_version(&reader->draft.version, header->text, file->stamp);
    return STATUS_OK;
}

static enum status read_single(struct model_reader *reader, struct error *err)
{
    struct model_draft *draft = &reader->draft;
    struct file_header header;
    draft->file_count = 1;
    draft->files = arena_alloc(&reader->arena, sizeof *draft->files);
    if (!draft->files)
        return error_no_memory(err);
    *draft->files = (struct model_file){reader->source->path, reader->source->relative};
    TRY(read_header(reader, container_of(reader->source->format), draft->files, &reader->arena,
                    &header, err));
    if (header.split.files > 1)
        return error_set(err, STATUS_BAD_FILE,
                         "this is file %" PRIu64 " of a split of %" PRIu64
                         "; put them all in one data folder, named NAME-00001-of-%05" PRIu64
                         ".gguf and so on",
                         header.split.number + 1, header.split.files, header.split.files);
    draft->tensors = header.tensors;
    draft->tensor_count = header.count;
    return metadata_merge(&header.metadata, 1, &reader->arena, &draft->metadata, err);
}

static enum status read_index(const struct model_source *source, struct arena *arena,
                              struct shard_index *index, struct stamp *stamp, struct error *err)
{
    int fd;
    if (!source->folders)
        return error_set(err, STATUS_BAD_FILE,
                         "an index needs its shards beside it; put them all in a data folder");
    TRY(confinement_open(source->folders, source->path, &fd, stamp, err));
    stamp_settle(*stamp);
    enum status status =
        shard_index_read(fd, stamp->size, path_parent(source->path), arena, index, err);
    return finish_file(fd, *stamp, status, err);
}

/* Goes by the text of the path, so that nothing outside the data folders is even looked for. */
static enum status place_shard(const struct model_source *index, const char *path,
                               struct arena *arena, struct model_file *file, struct error *err)
{
    struct view home = path_parent(index->path), relative_home = path_parent(index->relative);
    *file = (struct model_file){.path = path};
    if (!strncmp(path, home.data, home.size + 1)) {
        file->relative = arena_printf(arena, "%.*s%s", (int)relative_home.size, relative_home.data,
                                      path + home.size + !relative_home.size);
        return file->relative ? STATUS_OK : error_no_memory(err);
    }
    for (size_t i = 0; i < index->folders->count; i++)
        if (path_is_within(path, index->folders->items[i].path)) {
            struct data_place place;
            TRY(data_folder_place(&index->folders->items[i], path, arena, &place, err));
            file->relative = place.relative;
            return STATUS_OK;
        }
    return error_set(err, STATUS_FORBIDDEN, "the path leads outside the data folders");
}

/* Keeps the tensors that the index puts in this shard, each at its entry's place in the draft. */
static enum status keep_listed(struct model_reader *reader, const struct shard_index *index,
                               uint32_t shard, const struct file_header *header, struct error *err)
{
    size_t kept = 0;
    struct view unlisted = {0};
    for (size_t i = 0; i < header->count; i++) {
        struct tensor tensor = header->tensors[i];
        const struct shard_entry *entry = shard_index_find(index, tensor.name);
        if (!entry || entry->shard != shard) {
            unlisted = unlisted.data ? unlisted : tensor.name;
            continue;
        }
        TRY(tensor_keep_shape(&tensor, &reader->arena, err));
        tensor.name = entry->name;
        tensor.file = shard;
        reader->draft.tensors[entry - index->entries] = tensor;
        kept++;
    }
    for (size_t i = 0; kept < index->shards[shard].tensors && i < index->entry_count; i++)
        if (index->entries[i].shard == shard && !reader->draft.tensors[i].dtype)
            return error_set(err, STATUS_BAD_FILE,
                             "it lacks tensor \"%.*s\", which the index puts there; are they from "
                             "the same checkpoint?",
                             VIEW_ARGS(index->entries[i].name));
    if (kept < header->count)
        warnings_add(reader->warnings,
                     "shard \"%s\" holds tensors that the index does not list there, and they are "
                     "left out: %zu, starting with \"%.*s\"",
                     index->shards[shard].written, header->count - kept, VIEW_ARGS(unlisted));
    return STATUS_OK;
}

/* The header goes in `scratch`, so that only one is in memory at a time. */
static enum status read_shard(struct model_reader *reader, const struct shard_index *index,
                              uint32_t shard, struct arena *scratch, struct view *metadata,
                              struct error *err)
{
    struct model_file *file = &reader->draft.files[shard];
    struct file_header header;
    TRY(place_shard(reader->source, index->shards[shard].path, &reader->arena, file, err));
    TRY(read_header(reader, container_of(reader->source->format)->shards, file, scratch, &header,
                    err));
    TRY(keep_listed(reader, index, shard, &header, err));
    *metadata = (struct view){arena_copy(&reader->arena, header.metadata), header.metadata.size};
    return metadata->data ? STATUS_OK : error_no_memory(err);
}

static enum status read_sharded(struct model_reader *reader, struct error *err)
{
    struct model_draft *draft = &reader->draft;
    struct shard_index index;
    TRY(read_index(reader->source, &reader->arena, &index, &draft->source.stamp, err));
    draft->source.target_hash = model_file_target(reader->source->path);
    draft->version = hash_of(index.text);
    draft->file_count = index.shard_count;
    draft->tensor_count = index.entry_count;
    draft->files = arena_array(&reader->arena, index.shard_count, sizeof *draft->files);
    draft->tensors = arena_array(&reader->arena, index.entry_count, sizeof *draft->tensors);
    struct view *metadata = arena_array(&reader->arena, index.shard_count + 1, sizeof *metadata);
    if (!draft->files || !draft->tensors || !metadata)
        return error_no_memory(err);
    for (uint32_t shard = 0; shard < index.shard_count; shard++) {
        struct arena scratch = {0};
        enum status status = read_shard(reader, &index, shard, &scratch, &metadata[shard], err);
        arena_close(&scratch);
        if (status == STATUS_OK)
            continue;
        /* The source itself is there, so this is a fault of the model. */
        if (status == STATUS_NOT_FOUND)
            err->status = STATUS_BAD_FILE;
        return error_context(err, "shard \"%.200s\"", index.shards[shard].written);
    }
    metadata[index.shard_count] = index.metadata;
    return metadata_merge(metadata, index.shard_count + 1, &reader->arena, &draft->metadata, err);
}

static enum status keep_tensors(struct model_reader *reader, const struct file_header *header,
                                uint32_t file, struct error *err)
{
    struct model_draft *draft = &reader->draft;
    for (size_t i = 0; i < header->count; i++) {
        struct tensor *tensor = &draft->tensors[draft->tensor_count++];
        *tensor = header->tensors[i];
        tensor->name.data = arena_copy(&reader->arena, tensor->name);
        if (!tensor->name.data)
            return error_no_memory(err);
        TRY(tensor_keep_shape(tensor, &reader->arena, err));
        tensor->file = file;
    }
    return STATUS_OK;
}

/* The first file has the metadata, and gives `total`, the tensors of all. */
static enum status read_split_file(struct model_reader *reader, uint32_t number, uint64_t *total,
                                   struct arena *scratch, struct error *err)
{
    const struct model_source *source = reader->source;
    struct model_draft *draft = &reader->draft;
    struct file_header header;
    const char *path = container_split_path(source->path, number, &reader->arena);
    if (!path)
        return error_no_memory(err);
    TRY(place_shard(source, path, &reader->arena, &draft->files[number], err));
    TRY(read_header(reader, container_of(source->format)->shards, &draft->files[number], scratch,
                    &header, err));
    struct file_split split =
        header.split.files ? header.split : (struct file_split){0, 1, header.count};
    if (split.number != number || split.files != draft->file_count)
        return error_set(err, STATUS_BAD_FILE,
                         "its header says that it is file %" PRIu64 " of %" PRIu64,
                         split.number + 1, split.files);
    if (!number) {
        *total = split.tensors;
        if (*total > MAX_SPLIT_TENSORS)
            return error_set(err, STATUS_BAD_FILE, "a split may have at most %d tensors",
                             MAX_SPLIT_TENSORS);
        if (!(draft->tensors = arena_array(&reader->arena, *total, sizeof *draft->tensors)))
            return error_no_memory(err);
        TRY(metadata_merge(&header.metadata, 1, &reader->arena, &draft->metadata, err));
    }
    uint64_t left = *total - draft->tensor_count;
    if (split.tensors != *total || header.count > left ||
        (number + 1 == draft->file_count && header.count < left))
        return error_set(err, STATUS_BAD_FILE,
                         "its tensors do not add up to the %" PRIu64
                         " that the first file states; are they from the same model?",
                         *total);
    return keep_tensors(reader, &header, number, err);
}

static enum status read_split(struct model_reader *reader, struct error *err)
{
    struct model_draft *draft = &reader->draft;
    uint64_t total = 0;
    draft->file_count = container_split_files(reader->source->path);
    draft->files = arena_array(&reader->arena, draft->file_count, sizeof *draft->files);
    if (!draft->files)
        return error_no_memory(err);
    for (uint32_t number = 0; number < draft->file_count; number++) {
        struct arena scratch = {0};
        enum status status = read_split_file(reader, number, &total, &scratch, err);
        arena_close(&scratch);
        if (status == STATUS_NOT_FOUND && number)
            err->status = STATUS_BAD_FILE;
        if (status != STATUS_OK)
            return error_context(err, "file %" PRIu32 " of %zu", number + 1, draft->file_count);
    }
    draft->source = draft->files[0];
    return tensors_sort(draft->tensors, draft->tensor_count, err);
}

static enum status read_model(struct model_reader *reader, struct error *err)
{
    enum model_format format = reader->source->format;
    if (container_of(format)->is_split)
        return read_split(reader, err);
    return container_is_index(format) ? read_sharded(reader, err) : read_single(reader, err);
}

enum status model_reader_stage(const struct store *store, const struct model_source *source,
                               struct arena *arena, struct staged_model *staged,
                               struct bytes *warnings, struct error *err)
{
    struct model_reader reader = {
        .source = source, .draft.source.path = source->path, .warnings = warnings};
    enum status status = read_model(&reader, err);
    if (status == STATUS_OK)
        status = registry_stage(store, &reader.draft, arena, staged, err);
    arena_close(&reader.arena);
    return status;
}

static enum status copy_paths(const struct shard_index *index, struct arena *arena,
                              const char ***paths, size_t *count, struct error *err)
{
    *paths = arena_array(arena, index->shard_count, sizeof **paths);
    if (!*paths)
        return error_no_memory(err);
    for (size_t i = 0; i < index->shard_count; i++) {
        (*paths)[i] = arena_copy(arena, view_of(index->shards[i].path));
        if (!(*paths)[i])
            return error_no_memory(err);
    }
    *count = index->shard_count;
    return STATUS_OK;
}

static enum status list_split(const char *first, struct arena *arena, const char ***paths,
                              size_t *count, struct error *err)
{
    size_t files = container_split_files(first);
    *paths = arena_array(arena, files, sizeof **paths);
    if (!*paths)
        return error_no_memory(err);
    for (size_t i = 0; i < files; i++)
        if (!((*paths)[i] = container_split_path(first, i, arena)))
            return error_no_memory(err);
    *count = files;
    return STATUS_OK;
}

enum status model_reader_list_shards(const struct model_source *index, struct arena *arena,
                                     const char ***paths, size_t *count, struct error *err)
{
    struct arena scratch = {0};
    struct shard_index parsed;
    struct stamp stamp;
    *count = 0;
    if (container_of(index->format)->is_split)
        return list_split(index->path, arena, paths, count, err);
    enum status status = read_index(index, &scratch, &parsed, &stamp, err);
    if (status == STATUS_OK)
        status = copy_paths(&parsed, arena, paths, count, err);
    arena_close(&scratch);
    return status;
}
