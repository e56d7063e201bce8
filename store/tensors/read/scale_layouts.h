/* The ways in which checkpoints keep a weight's scale in tensors beside it. */
#pragma once

#include "store/tensors/read/decoder.h"
#include "store/tensors/registry/registry.h"

/* A model in a snapshot. What is found lies in `arena`. */
struct scale_search {
    struct txn *txn;
    const struct model *model;
    struct arena *arena;
};

/* A weight, and what lies beside it. */
struct scaled_weight {
    const struct tensor *weight;
    const struct tensor *scale; /* NULL if it has none */
    const struct tensor *zero_point;
    const struct scale_layout *layout;
    const char *unsupported; /* the name of its layout, if that cannot be applied */
};

/* Only a weight of F8, F4 or integers can have a scale. */
enum status scaled_weight_find(const struct scale_search *search, const struct tensor *weight,
                               struct scaled_weight *found, struct error *err);

/* Whether `tensor` is the scale or the zero point of a weight that it can be applied to. */
enum status scaled_weight_owns(const struct scale_search *search, const struct tensor *tensor,
                               bool *is_owned, struct error *err);

struct block_shape {
    uint64_t rows, columns;
};

/* Asked only when the shapes of a weight and its scale do not settle the shape of a block. Gives
 * those that the model's config states, which may be none. */
struct block_shape_source {
    enum status (*list)(void *state, const struct tensor *weight, const struct block_shape **shapes,
                        size_t *count, struct error *err);
    void *state;
};

/* Fills all of `scaling` but its files. STATUS_BAD_REQUEST says why it cannot be applied. */
enum status scaled_weight_resolve(const struct scaled_weight *found,
                                  struct block_shape_source config, struct arena *arena,
                                  struct scaling *scaling, struct error *err);
