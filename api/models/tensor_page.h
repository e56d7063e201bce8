/* A page of the tensors that `match=` asks for, in one model or side by side in two. */
#pragma once

#include "api/request/page.h"
#include "store/tensors/read/read_planner.h"

enum { HERE, THERE, SIDES };

struct tensor_pair {
    struct view name;
    struct read_plan
        *plans[SIDES]; /* from read_planner_plan_values(); NULL where a model lacks it */
};

/* Makes an object of the members that an item has between its name and its URL. */
typedef enum status pair_item_fn(struct request *req, const struct tensor_pair *pair,
                                 json_t **members, struct error *err);

/* Answers the request. The planners, one or two, share a transaction, which is closed before the
 * first item is written. A cursor from another version of either model is STATUS_CONFLICT. */
enum status tensor_page_send(struct request *req, struct read_planner *planners, size_t count,
                             pair_item_fn *item, struct error *err);
