/* What the routes that read tensors share: from a request to plans, and from those to a reply. */
#pragma once

#include "server/request.h"
#include "store/tensors/read/bundle.h"
#include "store/tensors/read/read_planner.h"
#include "store/tensors/read/values.h"

#define SAFETENSORS_MEDIA_TYPE "application/x-safetensors"

/* On the route's {model}, as api_find_model() finds it. Close its transaction before sending or
 * computing, which may take long. */
enum status tensor_request_planner(struct request *req, struct read_planner *planner,
                                   struct error *err);

enum status tensor_request_selector(struct request *req, struct selector *selector,
                                    struct error *err);

/* Its work stops when the client has gone, or when the request outgrows the pool. */
struct read_context tensor_request_read_context(struct request *req);

/* Copies `bundle`, whose parts must last as long as the request. `version` is its model's. */
enum status tensor_request_reply(struct request *req, const struct bundle *bundle,
                                 struct hash version, const char *media_type, struct error *err);
