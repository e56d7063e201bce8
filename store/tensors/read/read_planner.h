/* Turns the tensors of a model in a snapshot into read plans that outlast the snapshot. */
#pragma once

#include "store/tensors/read/model_config.h"
#include "store/tensors/read/selector.h"
#include "store/tensors/registry/registry.h"

/* Borrows its transaction. All that it makes lies in its arena. */
struct read_planner {
    struct txn *txn;
    struct model model;
    struct arena *arena;
    enum kernels kernels;
    const struct data_folders *folders;
    bool may_wait; /* else a plan that needs the model's config is STATUS_WOULD_BLOCK */

    /* What it has needed so far. Start these as NULL. */
    struct model_file **files;
    struct model_config *config;
    const struct model_file *config_of;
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

/* The same, for values_begin(): it widens F4 and dequantises, so that each element has bytes of its
 * own. It sets `is_unscaled`. */
enum status read_planner_plan_values(struct read_planner *planner, const struct tensor *tensor,
                                     const struct selector *selector, struct read_plan *plan,
                                     struct error *err);

/* Whether scale=apply uses the tensor up: it is a weight's scale or zero point. */
enum status read_planner_is_scale(struct read_planner *planner, const struct tensor *tensor,
                                  bool *is_scale, struct error *err);

/* STATUS_CONFLICT if the model has an index, and that has changed. No read would show it, since a
 * new checkpoint may leave the old shards beside its own. */
enum status read_planner_check_index(struct read_planner *planner, struct file_cache *files,
                                     const struct read_budget *budget, struct error *err);
