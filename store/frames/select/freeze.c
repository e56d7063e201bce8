/* Gathers a dataset's list, and works out from the frames' columns what its record says of them. */
#include "store/frames/select/freeze.h"

#include "store/frames/catalog/dataset_digest.h"
#include "store/frames/catalog/growth.h"

#include <inttypes.h>

enum status freeze_open(struct freeze *freeze, struct txn *snapshot, uint64_t most_frames,
                        struct error *err)
{
    *freeze = (struct freeze){0};
    if (!most_frames)
        return error_set(err, STATUS_BAD_REQUEST,
                         "this selects no frames, and a dataset needs at least one");
    if (most_frames > DATASET_MAX_FRAMES)
        return error_set(err, STATUS_TOO_LARGE,
                         "a dataset holds at most %d frames, not %" PRIu64
                         "; cut it into several with split",
                         DATASET_MAX_FRAMES, most_frames);
    return place_walk_open(&freeze->walk, snapshot, most_frames, err);
}

void freeze_close(struct freeze *freeze)
{
    place_walk_close(&freeze->walk);
    dataset_draft_close(&freeze->draft);
}

void freeze_add(struct freeze *freeze, const struct frame_place *places, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        dataset_draft_add(&freeze->draft, &places[i]);
        place_walk_add(&freeze->walk, &places[i], freeze->frames++);
    }
}

struct freeze_totals {
    struct dataset_draft *draft;
    struct dataset_digest digest;
    uint64_t atoms;
};

static enum status add_group(void *state, const struct trajectory *trajectory,
                             const struct column_group *group, uint64_t mask, struct error *err)
{
    struct freeze_totals *totals = state;
    double atoms[GROUP_MAX_FRAMES];
    if (trajectory->id != totals->digest.id)
        dataset_draft_hold(totals->draft, trajectory->id);
    struct column natoms = columns_find(&group->columns, COLUMN_NATOMS, (struct view){0});
    column_numbers(&natoms, atoms);
    for (uint64_t rest = mask; rest; rest &= rest - 1)
        totals->atoms += (uint64_t)atoms[__builtin_ctzll(rest)];
    return dataset_digest_add(&totals->digest, trajectory, group, mask, err);
}

enum status freeze_finish(struct freeze *freeze, struct cancel_check cancel,
                          struct dataset *dataset, struct error *err)
{
    struct freeze_totals totals = {&freeze->draft};
    uint32_t newest_step;
    TRY(growth_newest_step(freeze->walk.catalog, &newest_step, err));
    /* Frames from another dataset stay as they are in that. */
    dataset->frozen_at = freeze->walk.frozen_at ? freeze->walk.frozen_at : newest_step + 1;
    TRY(place_walk_run(&freeze->walk, cancel, add_group, &totals, err));
    place_walk_close(&freeze->walk);
    dataset->digest = dataset_digest_finish(&totals.digest);
    dataset->frames = freeze->frames;
    dataset->atoms = totals.atoms;
    return STATUS_OK;
}
