/* A reply made of a head and the results of read plans, one after another: a raw tensor, or a
 * safetensors file of any number of selections. */
#pragma once

#include "store/tensors/read/read_plan.h"

/* Borrows its plans and the cache. It does not change, so it may be read in any order. */
struct bundle {
    struct file_cache *files;
    struct view head;
    const struct read_plan *plans;
    size_t count;
    const uint64_t *ends; /* where each plan's bytes end */
    uint64_t size;
};

/* Borrows `head`. */
enum status bundle_make(struct file_cache *files, struct view head, const struct read_plan *plans,
                        size_t count, struct arena *arena, struct bundle *bundle,
                        struct error *err);

/* The head of a safetensors file that holds these results, in this order and under their names,
 * which must differ. To keep every tensor aligned, put the wider dtypes first. `metadata` is a
 * JSON object of strings, or empty. STATUS_TOO_LARGE if readers would refuse so long a head. */
enum status bundle_safetensors_head(const struct read_plan *plans, size_t count,
                                    struct view metadata, struct arena *arena, struct view *head,
                                    struct error *err);

/* Reads a range that lies within the bundle. `budget` is as for read_plan_read(). */
enum status bundle_read(const struct bundle *bundle, struct read_budget *budget, uint64_t offset,
                        char *out, size_t size, struct error *err);

/* STATUS_CONFLICT if any of its files has changed. A read checks only the files that it reads. */
enum status bundle_check(const struct bundle *bundle, const struct read_budget *budget,
                         struct error *err);

/* The same, and keeps its files readable until `arena` is reset: see file_cache_hold(). */
enum status bundle_hold(const struct bundle *bundle, const struct read_budget *budget,
                        struct arena *arena, struct error *err);

/* Differs between bundles whose bytes differ, given the `version` of the model that they are of. */
struct hash bundle_hash(const struct bundle *bundle, struct hash version);
