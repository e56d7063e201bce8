/* Gathers a dataset's list, and works out from the frames' columns what its record says of them.
 *
 * The digest is the hash of a sum, with a term for each frame that covers its text, its reading and
 * its index. So it depends on the order, and yet can be taken group by group. Users publish
 * digests, so this must never change. */
#include "store/frames/select/freeze.h"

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
    uint32_t id;         /* of the trajectory that is being visited */
    struct hash reading; /* of that */
    uint64_t atoms;
    unsigned __int128 sum;
};

static enum status begin_trajectory(struct freeze_totals *totals,
                                    const struct trajectory *trajectory, struct error *err)
{
    struct bytes reading = {0};
    bytes_put_varint(&reading, trajectory->reading.format);
    read_options_encode(&trajectory->reading.options, &reading);
    totals->id = trajectory->id;
    totals->reading = hash_of(bytes_view(&reading));
    dataset_draft_hold(totals->draft, trajectory->id);
    enum status status = bytes_status(&reading, err);
    bytes_close(&reading);
    return status;
}

static enum status add_group(void *state, const struct trajectory *trajectory,
                             const struct column_group *group, uint64_t mask, struct error *err)
{
    struct freeze_totals *totals = state;
    struct {
        struct hash text, reading;
        uint64_t index;
    } terms[GROUP_MAX_FRAMES];
    size_t count = 0;
    double atoms[GROUP_MAX_FRAMES];
    if (trajectory->id != totals->id)
        TRY(begin_trajectory(totals, trajectory, err));
    struct column natoms = columns_find(&group->columns, COLUMN_NATOMS, (struct view){0});
    column_numbers(&natoms, atoms);
    /* All are written before any is hashed, since reading what was just written stalls. */
    for (; mask; mask &= mask - 1, count++) {
        size_t at = __builtin_ctzll(mask);
        terms[count].text = columns_hash(&group->columns, at);
        terms[count].reading = totals->reading;
        terms[count].index = group->indexes[at];
        totals->atoms += (uint64_t)atoms[at];
    }
    for (size_t i = 0; i < count; i++) {
        struct hash hash = hash_of((struct view){(const char *)&terms[i], sizeof terms[i]});
        unsigned __int128 number;
        memcpy(&number, hash.bytes, sizeof number);
        totals->sum += number;
    }
    return STATUS_OK;
}

enum status freeze_finish(struct freeze *freeze, struct cancel_check cancel,
                          struct dataset *dataset, struct error *err)
{
    struct freeze_totals totals = {&freeze->draft};
    TRY(place_walk_run(&freeze->walk, cancel, add_group, &totals, err));
    place_walk_close(&freeze->walk);
    dataset->digest = hash_of((struct view){(const char *)&totals.sum, sizeof totals.sum});
    dataset->frames = freeze->frames;
    dataset->atoms = totals.atoms;
    return STATUS_OK;
}
