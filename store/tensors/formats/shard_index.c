/* Parses an index's "weight_map" of tensor names and files, and numbers the distinct files. */
#include "store/tensors/formats/shard_index.h"

#include "store/core/confinement.h"
#include "store/files/signatures.h"
#include "store/json/raw_json.h"
#include "store/tensors/formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>

static enum status find_weight_map(struct shard_index *index, struct view *map, struct error *err)
{
    struct raw_json root, key, value;
    struct view text = index->text;
    if (view_starts_with(text, view_of("\xEF\xBB\xBF")))
        text = view_after(text, 3);
    if (raw_json_scan(text, STATUS_BAD_FILE, &root, err) != STATUS_OK) {
        TRY(signature_check_model(text, err));
        return error_context(err, "the index is damaged");
    }
    *map = (struct view){0};
    for (struct view rest = root.text; raw_json_next_member(&rest, &key, &value);) {
        if (value.kind == RAW_JSON_OBJECT && raw_json_is(key, "weight_map"))
            *map = value.text;
        if (value.kind == RAW_JSON_OBJECT && raw_json_is(key, "metadata"))
            index->metadata = value.text;
    }
    if (map->size)
        return STATUS_OK;
    TRY(signature_check_model(text, err));
    return error_set(err, STATUS_BAD_FILE,
                     "the index has no \"weight_map\" object of tensor names and files");
}

/* An entry whose shard has no number yet. */
struct map_entry {
    struct view tensor;
    struct view file;
};

static enum status parse_map_entry(struct raw_json key, struct raw_json value, struct arena *arena,
                                   struct map_entry *entry, struct error *err)
{
    *entry = (struct map_entry){0};
    if (!raw_json_string(key, arena, &entry->tensor) ||
        (value.kind == RAW_JSON_STRING && !raw_json_string(value, arena, &entry->file)))
        return error_no_memory(err);
    if (!entry->file.size || memchr(entry->file.data, '\0', entry->file.size))
        return error_set(err, STATUS_BAD_FILE,
                         "the index puts tensor \"%.*s\" in %.*s, which is not a file's name",
                         VIEW_ARGS(entry->tensor), VIEW_ARGS(value.text));
    return STATUS_OK;
}

static int by_file(const void *left, const void *right)
{
    const struct map_entry *a = left, *b = right;
    return view_compare(a->file, b->file);
}

static int by_path(const void *left, const void *right)
{
    const struct shard_file *a = left, *b = right;
    return strcmp(a->path, b->path);
}

static int by_name(const void *left, const void *right)
{
    const struct shard_entry *a = left, *b = right;
    return view_compare(a->name, b->name);
}

/* One shard for each way that a file is written, in the order of the sorted entries. */
static enum status list_spellings(const struct map_entry *entries, size_t count, struct view folder,
                                  struct arena *arena, struct shard_file *spellings, size_t *found,
                                  struct error *err)
{
    *found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || by_file(&entries[i - 1], &entries[i])) {
            const char *written = arena_copy(arena, entries[i].file);
            const char *path = written ? path_join(arena, folder, written) : NULL;
            if (!path)
                return error_no_memory(err);
            spellings[(*found)++] = (struct shard_file){written, path, 0};
        }
        spellings[*found - 1].tensors++;
    }
    return STATUS_OK;
}

/* "a" and "./a" are one shard. */
static void list_shards(const struct shard_file *spellings, size_t count, struct shard_index *index)
{
    struct shard_file *shards = memcpy(index->shards, spellings, count * sizeof *spellings);
    qsort(shards, count, sizeof *shards, by_path);
    for (size_t i = 0; i < count; i++) {
        if (index->shard_count && !by_path(&shards[index->shard_count - 1], &shards[i]))
            shards[index->shard_count - 1].tensors += shards[i].tensors;
        else
            shards[index->shard_count++] = shards[i];
    }
}

static enum status number_shards(struct map_entry *entries, size_t count, struct view folder,
                                 struct arena *arena, struct shard_index *index, struct error *err)
{
    size_t spelling_count;
    struct shard_file *spellings = arena_alloc(arena, count * sizeof *spellings);
    index->shards = arena_alloc(arena, count * sizeof *index->shards);
    index->entries = arena_alloc(arena, count * sizeof *index->entries);
    if (!spellings || !index->shards || !index->entries)
        return error_no_memory(err);
    qsort(entries, count, sizeof *entries, by_file);
    TRY(list_spellings(entries, count, folder, arena, spellings, &spelling_count, err));
    list_shards(spellings, spelling_count, index);
    for (size_t i = 0; i < spelling_count; i++) {
        const struct shard_file *shard =
            bsearch(&spellings[i], index->shards, index->shard_count, sizeof *shard, by_path);
        for (size_t n = 0; n < spellings[i].tensors; n++, entries++)
            index->entries[index->entry_count++] =
                (struct shard_entry){entries->tensor, (uint32_t)(shard - index->shards)};
    }
    return STATUS_OK;
}

static enum status parse_weight_map(struct view map, struct view folder, struct arena *arena,
                                    struct shard_index *index, struct error *err)
{
    struct raw_json key, value;
    size_t count = 0;
    for (struct view rest = map; raw_json_next_member(&rest, &key, &value);)
        count++;
    if (!count)
        return error_set(err, STATUS_BAD_FILE, "the index's \"weight_map\" lists no tensors");
    struct map_entry *entries = arena_array(arena, count, sizeof *entries);
    if (!entries)
        return error_no_memory(err);
    for (size_t i = 0; raw_json_next_member(&map, &key, &value); i++)
        TRY(parse_map_entry(key, value, arena, &entries[i], err));
    TRY(number_shards(entries, count, folder, arena, index, err));
    qsort(index->entries, count, sizeof *index->entries, by_name);
    for (size_t i = 1; i < count; i++)
        if (!by_name(&index->entries[i - 1], &index->entries[i]))
            return error_set(err, STATUS_BAD_FILE, "the index lists tensor \"%.*s\" twice",
                             VIEW_ARGS(index->entries[i].name));
    return STATUS_OK;
}

enum status shard_index_read(int fd, uint64_t size, struct view folder, struct arena *arena,
                             struct shard_index *index, struct error *err)
{
    struct view map;
    if (size > SAFETENSORS_MAX_HEADER)
        return error_set(err, STATUS_BAD_FILE,
                         "the index has %" PRIu64 " bytes, and the limit is %d", size,
                         SAFETENSORS_MAX_HEADER);
    char *text = arena_alloc(arena, size);
    if (!text)
        return error_no_memory(err);
    *index = (struct shard_index){.text = {text, size}};
    TRY(file_read(fd, 0, text, size, err));
    TRY(find_weight_map(index, &map, err));
    return parse_weight_map(map, folder, arena, index, err);
}

const struct shard_entry *shard_index_find(const struct shard_index *index, struct view name)
{
    struct shard_entry wanted = {.name = name};
    return bsearch(&wanted, index->entries, index->entry_count, sizeof wanted, by_name);
}
