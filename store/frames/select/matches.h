/* The scan that finds a selection's frames. It reads their columns, and never opens a group. */
#pragma once

#include "store/frames/select/frame_query.h"

struct trajectory_set_member {
    uint32_t id;
    uint32_t rank; /* by name */
    uint64_t frames;
    struct view name;
};

/* The trajectories to look in, in order of ingest. It views the catalog. A zeroed one is empty.
 * For a dataset it has one member, which is the dataset; each group then names its own trajectory.
 */
struct trajectory_set {
    struct bytes members;
    uint32_t count;
    uint32_t published; /* these, and the ones that the query rules out by name */
};

/* Takes those with ids up to `highest_id`. */
enum status trajectory_set_read(struct txn *catalog, const struct frame_query *query,
                                uint32_t highest_id, struct trajectory_set *set, struct error *err);
void trajectory_set_close(struct trajectory_set *set);

static inline const struct trajectory_set_member *
trajectory_set_at(const struct trajectory_set *set, size_t index)
{
    return (const struct trajectory_set_member *)set->members.data + index;
}

/* Is given the matches of a group, as a mask. */
typedef enum status matches_fn(void *state, const struct trajectory_set_member *member,
                               const struct column_group *group, uint64_t mask, struct error *err);

struct match_scan {
    const struct frame_query *query;
    size_t unique_bytes; /* the most that `unique` may take; past it, STATUS_TOO_LARGE */
    matches_fn *take;    /* NULL only counts */
    void *state;
    /* The scan sets these. */
    uint64_t total;
    uint64_t fingerprint; /* of the trajectories that had frames left after `where` and `only` */
};

/* Applies the query's steps up to `part`, in order of ingest. */
enum status match_scan_run(struct match_scan *scan, struct txn *catalog,
                           const struct trajectory_set *set, struct error *err);
