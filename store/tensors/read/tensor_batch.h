/* Many selections of one model, gathered into one safetensors file. Its memory, all in the
 * planner's arena, grows with the number of tensors and rows but not with their size. */
#pragma once

#include "store/tensors/read/bundle.h"
#include "store/tensors/read/read_planner.h"
#include "store/tensors/read/values.h"

/* Start one as `{planner, context}`. */
struct tensor_batch {
    struct read_planner *planner;
    const struct read_context *context;
    struct tensor_batch_entry *latest;
    size_t count;
    size_t checked_bytes;
    uint64_t names_tried;
};

/* What to do with the tensors of a name or of some globs. */
struct tensor_batch_order {
    struct selector selector;
    struct view as;   /* borrowed; with NULL data, a tensor keeps its name */
    bool is_optional; /* finding nothing is no error */
    bool takes_rest;  /* globs pass over the tensors that the batch reads already */
};

/* The name is borrowed. */
enum status tensor_batch_add_name(struct tensor_batch *batch, struct view name,
                                  const struct tensor_batch_order *order, struct error *err);

/* Adds each tensor that matches any of the globs. It casts no integers but scaled ones, and with
 * scale=apply leaves the scales out. Each star of `as` stands for what the same star of the glob
 * matched. STATUS_NOT_FOUND if a glob matches nothing. */
enum status tensor_batch_add_matches(struct tensor_batch *batch, const struct view *globs,
                                     size_t count, const struct tensor_batch_order *order,
                                     struct error *err);

/* The file has the model's metadata, less values that are not strings. Wider dtypes come first, and
 * otherwise tensors keep their order. The bundle outlasts the planner's transaction. */
enum status tensor_batch_finish(struct tensor_batch *batch, struct bundle *bundle,
                                struct error *err);
