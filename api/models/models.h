/* The routes of models. */
#pragma once

#include "server/router.h"
#include "store/tensors/registry/registry.h"

handler_fn list_models, get_model, put_model, delete_model;

/* Answers with the description of the route's {model}. */
enum status reply_model(struct request *req, unsigned code, struct error *err);

/* Takes a snapshot, finds the route's {model} in it, and settles `version=` and Slabd-Version. */
enum status api_find_model(struct request *req, struct txn **txn, struct model *model,
                           struct error *err);
