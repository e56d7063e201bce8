/* Turns the tensors of a model in a snapshot into read plans that outlast the snapshot. */
#pragma once

#include "store/tensors/read/selector.h"
#include "store/tensors/registry/registry.h"

/* Borrows its transaction. All that it makes lies in its arena. */
struct read_planner {
    struct txn *txn;
    struct model model;
    struct arena *arena;
    enum kernels kernels;
    struct model_file **files; /* those that it has needed so far; start it as NULL */
};

/* The tensor borrows `name`. */
enum status read_planner_find(struct read_planner *planner, struct view name,
                              const struct tensor **tensor, struct error *err);

/* Copies the tensor of a walk. */
enum status read_planner_keep(struct read_planner *planner, const struct tensor *walked,
                              const struct tensor **tensor, struct error *err);

/* `tensor` came from one of those two. Refuses to cast one that has a scale, unless told to. */
enum status read_planner_plan(struct read_planner *planner, const struct tensor *tensor,
                              const struct selector *selector, struct read_plan *plan,
                              struct error *err);

/* The same, for values_begin(): it widens F4, so that each element has bytes of its own. */
enum status read_planner_plan_values(struct read_planner *planner, const struct tensor *tensor,
                                     const struct selector *selector, struct read_plan *plan,
                                     struct error *err);

/* STATUS_CONFLICT if the model has an index, and that has changed. No read would show it, since a
 * new checkpoint may leave the old shards beside its own. */
enum status read_planner_check_index(struct read_planner *planner, struct file_cache *files,
                                     const struct read_budget *budget, struct error *err);
