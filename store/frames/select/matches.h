/* The scan that finds a selection's frames. It reads their columns, and never opens a group. */
#pragma once

#include "store/frames/select/frame_query.h"

/* A trajectory, or where the order of ingest matters, the frames that one ingest gave it. */
struct trajectory_set_member {
    uint32_t id;
    uint32_t rank;   /* by name */
    uint64_t frames; /* that the trajectory had when the selection began */
    struct view name;
    uint32_t order;      /* its id, or the number of a step of its growth */
    uint32_t first, end; /* of its own frames */
};

/* The trajectories to look in, in order of ingest. It views the catalog. A zeroed one is empty.
 * For a dataset it has one member, which is the dataset; each group then names its own trajectory.
 */
struct trajectory_set {
    struct bytes members;
    uint32_t count;
    uint32_t ranks;     /* how many trajectories the members belong to */
    uint32_t published; /* how many trajectories, with those that the query rules out by name */
};

/* Takes the trajectories, and the steps of their growth, that are numbered up to `highest_id`. */
enum status trajectory_set_read(struct txn *catalog, const struct frame_query *query,
                                uint32_t highest_id, struct trajectory_set *set, struct error *err);
void trajectory_set_close(struct trajectory_set *set);

/* Whether a trajectory with an id above `after` has replaced one of that set. */
enum status trajectory_set_has_replacement(struct txn *catalog, const struct frame_query *query,
                                           uint32_t highest_id, uint32_t after, bool *has,
                                           struct error *err);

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

/* The most that `unique` needs for the trajectories up to `highest_id`. It reads no columns. */
enum status match_scan_unique_bytes(struct txn *catalog, const struct frame_query *query,
                                    uint32_t highest_id, size_t *bytes, struct error *err);

/* Applies the query's steps up to `part`, in order of ingest. */
enum status match_scan_run(struct match_scan *scan, struct txn *catalog,
                           const struct trajectory_set *set, struct error *err);
