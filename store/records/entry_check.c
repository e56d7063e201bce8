/* Follows one entry's records from its name down to its groups or tensors. */
#include "store/records/entry_check.h"

#include "store/core/id_key.h"
#include "store/frames/catalog/dataset.h"
#include "store/frames/catalog/dataset_digest.h"
#include "store/frames/catalog/frame_reader.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/catalog/hash_index.h"
#include "store/frames/catalog/shard_groups.h"
#include "store/frames/codec/columns.h"
#include "store/tensors/registry/registry.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

struct trajectory_check {
    const struct trajectory *trajectory;
    enum check_depth depth;
    struct frame_reader reader;
    struct bytes text;
    size_t index_hint;
};

static enum status damaged(const char *what, struct error *err)
{
    return error_set(err, STATUS_DAMAGED, "%s", what);
}

/* A record that ought to be there and is not counts as damage. */
static enum status required(enum status status, const char *what, struct error *err)
{
    return status == STATUS_NOT_FOUND ? damaged(what, err) : status;
}

static enum status check_text(struct trajectory_check *inspection, const struct group_ref *ref,
                              const struct columns *columns, struct error *err)
{
    struct bytes *text = &inspection->text;
    bytes_clear(text);
    for (uint64_t i = 0; i < ref->frames; i++) {
        size_t start = text->size;
        TRY(frame_reader_text(&inspection->reader, inspection->trajectory, ref->first_frame + i,
                              text, err));
        TRY(bytes_status(text, err));
        if (!hash_equals(hash_of(view_after(bytes_view(text), start)), columns_hash(columns, i)))
            return damaged("a frame does not decode to the text that was ingested", err);
    }
    if (text->size != ref->bytes || !hash_equals(hash_of(bytes_view(text)), ref->key))
        return damaged("the group does not decode to the text that was ingested", err);
    return STATUS_OK;
}

static enum status check_group(struct trajectory_check *inspection, uint64_t frame, uint64_t offset,
                               struct group_ref *ref, struct error *err)
{
    struct txn *catalog = inspection->reader.catalog;
    uint32_t id = inspection->trajectory->id;
    struct view packed;
    struct columns columns;
    TRY(trajectory_group_of_frame(catalog, inspection->trajectory, frame, ref, err));
    TRY(trajectory_columns(catalog, id, frame, &packed, err));
    TRY(columns_unpack(packed, &columns, err));
    if (ref->offset != offset || columns.frames != ref->frames)
        return damaged("the catalog's records of it do not fit together", err);
    for (uint64_t i = 0; i < ref->frames; i++)
        TRY(required(hash_index_check(catalog, columns_hash(&columns, i), id, frame + i,
                                      &inspection->index_hint, err),
                     "a frame is missing from the index of hashes", err));
    if (inspection->depth >= CHECK_CHECKSUMS)
        TRY(shard_group_check(inspection->reader.store, ref->key, &(uint64_t){0}, err));
    return inspection->depth == CHECK_TEXT ? check_text(inspection, ref, &columns, err) : STATUS_OK;
}

static enum status check_groups(struct trajectory_check *inspection, struct error *err)
{
    const struct trajectory *trajectory = inspection->trajectory;
    struct trajectory by_id;
    struct group_ref ref;
    uint64_t offset = trajectory->head.size;
    TRY(trajectory_find_kept(inspection->reader.catalog, trajectory->id, &by_id, err));
    for (uint64_t frame = 0; frame < trajectory->frames; frame += ref.frames, offset += ref.bytes)
        if (check_group(inspection, frame, offset, &ref, err) != STATUS_OK)
            return error_context(err, "the group at frame %" PRIu64, frame);
    if (offset + trajectory->tail.size != trajectory->bytes)
        return damaged("its groups do not add up to its length", err);
    return growth_check(inspection->reader.catalog, trajectory, err);
}

enum status entry_check_trajectory(const struct store *store, struct txn *catalog,
                                   const struct trajectory *trajectory, enum check_depth depth,
                                   struct error *err)
{
    assert(store || depth == CHECK_CATALOG);
    struct trajectory_check inspection = {trajectory, depth, {.store = store, .catalog = catalog}};
    enum status status = check_groups(&inspection, err);
    frame_reader_close(&inspection.reader);
    bytes_close(&inspection.text);
    return status;
}

/* A trajectory that a dataset holds. */
struct held_trajectory {
    uint32_t id;
    uint64_t frames;
};

static int compare_held(const void *left, const void *right)
{
    const struct held_trajectory *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* The text of one that still has its name is decoded when that name is checked. */
static enum status check_held(const struct store *store, struct txn *catalog, uint32_t id,
                              struct bytes *held, struct error *err)
{
    struct trajectory trajectory;
    struct view name;
    bool has_name = trajectory_name_of(catalog, id, &name, err) == STATUS_OK;
    TRY(trajectory_find_kept(catalog, id, &trajectory, err));
    if (entry_check_trajectory(store, catalog, &trajectory, has_name ? CHECK_CHECKSUMS : CHECK_TEXT,
                               err))
        return error_context(err, "its trajectory \"%.*s\"", VIEW_ARGS(trajectory.name));
    bytes_put(held, &(struct held_trajectory){id, trajectory.frames},
              sizeof(struct held_trajectory));
    return bytes_status(held, err);
}

static enum status add_to_digest(struct frame_reader *reader, struct frame_place place,
                                 struct dataset_digest *digest, struct error *err)
{
    const struct trajectory *trajectory;
    const struct column_group *stored;
    uint32_t indexes[GROUP_MAX_FRAMES];
    TRY(frame_reader_trajectory(reader, place.id, &trajectory, err));
    TRY(frame_reader_columns(reader, place, &stored, err));
    struct column_group group = *stored;
    uint64_t at = place.frame - group.first_frame;
    indexes[at] = place.index;
    group.indexes = indexes;
    return dataset_digest_add(digest, trajectory, &group, (uint64_t)1 << at, err);
}

static enum status check_list(struct txn *catalog, const struct dataset *dataset, struct view held,
                              struct error *err)
{
    struct dataset_reader list = dataset_reader_of(catalog, dataset);
    struct frame_reader reader = {.catalog = catalog}; /* it opens no group */
    struct dataset_digest digest = {0};
    if (!held.data)
        return damaged("it holds no trajectory", err);
    for (uint64_t index = 0; index < dataset->frames; index++) {
        struct frame_place place;
        TRY(dataset_place(&list, index, &place, err));
        const struct held_trajectory wanted = {place.id},
                                     *found = bsearch(&wanted, held.data, held.size / sizeof wanted,
                                                      sizeof wanted, compare_held);
        if (!found || place.frame >= found->frames)
            return error_set(err, STATUS_DAMAGED,
                             "its frame %" PRIu64 " is in no trajectory that it holds", index);
        TRY(add_to_digest(&reader, place, &digest, err));
    }
    if (!hash_equals(dataset_digest_finish(&digest), dataset->digest))
        return damaged("its frames do not give its digest", err);
    return STATUS_OK;
}

enum status entry_check_dataset(const struct store *store, struct txn *catalog, struct view name,
                                struct error *err)
{
    struct dataset dataset;
    struct bytes ids = {0}, held = {0};
    TRY(dataset_find(catalog, name, &dataset, err));
    enum status status = dataset_holds(catalog, &dataset, &ids, err);
    for (size_t at = 0; status == STATUS_OK && at < ids.size; at += KEY_ID_BYTES)
        status = check_held(store, catalog, id_in_key(ids.data + at), &held, err);
    if (status == STATUS_OK)
        status = check_list(catalog, &dataset, bytes_view(&held), err);
    bytes_close(&ids);
    bytes_close(&held);
    return status;
}

enum status entry_check_model(struct txn *catalog, struct view name, struct error *err)
{
    struct model model;
    struct model_details details;
    struct model_file file;
    struct tensor_walk walk;
    struct arena arena = {0};
    uint64_t tensors = 0;
    enum status status = STATUS_OK;
    TRY(registry_find_model(catalog, name, &model, err));
    TRY(registry_details(catalog, &model, &details, err));
    for (uint32_t i = 0; i < model.files && status == STATUS_OK; i++)
        status = registry_file(catalog, &model, i, &arena, &file, err);
    arena_close(&arena);
    TRY(status);
    for (tensor_walk_begin(&walk, catalog, &model, (struct view){0}); tensor_walk_next(&walk);)
        tensors++;
    TRY(tensor_walk_finish(&walk, STATUS_OK, err));
    return tensors == model.tensors ? STATUS_OK : damaged("some of its tensors are lost", err);
}
