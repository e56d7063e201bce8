/* Maps a range of a reply to its head and to the read plans that it covers. */
#include "store/tensors/read/bundle.h"

#include "store/tensors/formats/safetensors.h"

#include <assert.h>
#include <stdlib.h>

enum status bundle_make(struct file_cache *files, struct view head, const struct read_plan *plans,
                        size_t count, struct arena *arena, struct bundle *bundle, struct error *err)
{
    int64_t size = (int64_t)head.size;
    uint64_t *ends = arena_alloc(arena, count * sizeof *ends);
    if (!ends)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(size, plans[i].result.bytes, &size))
            return error_set(err, STATUS_TOO_LARGE, "the reply would be too large");
        ends[i] = size;
    }
    *bundle = (struct bundle){files, head, plans, count, ends, size};
    return STATUS_OK;
}

static enum status keep_head(const struct bytes *text, struct arena *arena, struct view *head,
                             struct error *err)
{
    TRY(bytes_status(text, err));
    if (text->size > SAFETENSORS_MAX_HEADER)
        return error_set(err, STATUS_TOO_LARGE,
                         "the header would have %zu bytes, and safetensors allows %d; ask for "
                         "fewer tensors at once",
                         text->size, SAFETENSORS_MAX_HEADER);
    *head = (struct view){arena_copy(arena, bytes_view(text)), text->size};
    return head->data ? STATUS_OK : error_no_memory(err);
}

enum status bundle_safetensors_head(const struct read_plan *plans, size_t count,
                                    struct view metadata, struct arena *arena, struct view *head,
                                    struct error *err)
{
    struct bytes text = {0};
    struct tensor *tensors = calloc(count + 1, sizeof *tensors);
    if (!tensors)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        tensors[i] = plans[i].result;
    safetensors_write(&text, tensors, count, metadata);
    free(tensors);
    enum status status = keep_head(&text, arena, head, err);
    bytes_close(&text);
    return status;
}

/* The first plan that ends after `offset`. */
static size_t find_plan(const struct bundle *bundle, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = bundle->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (bundle->ends[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

enum status bundle_read(const struct bundle *bundle, struct read_budget *budget, uint64_t offset,
                        char *out, size_t size, struct error *err)
{
    assert(offset <= bundle->size && size <= bundle->size - offset);
    uint64_t at = offset, end = offset + size;
    if (at < bundle->head.size) {
        at = end < bundle->head.size ? end : bundle->head.size;
        memcpy(out, bundle->head.data + offset, at - offset);
    }
    for (size_t i = find_plan(bundle, at); at < end; i++) {
        const struct read_plan *plan = &bundle->plans[i];
        uint64_t start = bundle->ends[i] - plan->result.bytes;
        uint64_t stop = end < bundle->ends[i] ? end : bundle->ends[i];
        TRY(read_plan_read(plan, bundle->files, budget, at - start, out + (at - offset), stop - at,
                           err));
        at = stop;
    }
    return STATUS_OK;
}

/* With an arena it holds them, too. Neighbours mostly read the same file. */
static enum status check_files(const struct bundle *bundle, const struct read_budget *budget,
                               struct arena *holder, struct error *err)
{
    struct model_file *files[DECODER_INPUTS], *latest = NULL;
    for (size_t i = 0; i < bundle->count; i++) {
        size_t count = read_plan_files(&bundle->plans[i], files);
        for (size_t j = 0; j < count; latest = files[j++])
            if (files[j] != latest)
                TRY(holder ? file_cache_hold(bundle->files, files[j], budget, holder, err)
                           : file_cache_check(bundle->files, files[j], budget, err));
    }
    return STATUS_OK;
}

enum status bundle_check(const struct bundle *bundle, const struct read_budget *budget,
                         struct error *err)
{
    return check_files(bundle, budget, NULL, err);
}

enum status bundle_hold(const struct bundle *bundle, const struct read_budget *budget,
                        struct arena *arena, struct error *err)
{
    return check_files(bundle, budget, arena, err);
}

struct hash bundle_hash(const struct bundle *bundle, struct hash version)
{
    struct hash hash = bundle->head.size ? hash_join(version, hash_of(bundle->head)) : version;
    for (size_t i = 0; i < bundle->count; i++)
        hash = hash_join(hash, read_plan_hash(&bundle->plans[i]));
    return hash;
}
