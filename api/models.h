/* The routes of models. */
#pragma once

#include "server/router.h"
#include "store/tensors/registry.h"

handler_fn list_models, get_model, delete_model;

/* Takes a snapshot, finds the route's {model} in it, and settles `version=` and Slabd-Version. */
enum status api_find_model(struct request *req, struct txn **txn, struct model *model,
                           struct error *err);
