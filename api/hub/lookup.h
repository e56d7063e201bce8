/* What the Hub's routes share: finding the repository, and refusing in words that clients know. */
#pragma once

#include "api/request/context.h"
#include "store/hub/repository.h"

/* A capture as a C string. One that holds a NUL names nothing, and neither does "/". */
const char *hub_capture(const struct request *req, const char *placeholder);

typedef enum status hub_answer_fn(struct request *req, struct repository *repository,
                                  struct error *err);

/* Finds the repository of this name, and has `answer` reply. STATUS_NOT_FOUND from `answer` is a
 * missing entry, and STATUS_CONFLICT is weights that are being written. */
enum status hub_with_repository(struct request *req, const char *name, hub_answer_fn *answer,
                                struct error *err);

/* The same, and checks out the route's revision, or main if it has none. */
enum status hub_with_revision(struct request *req, const char *name, hub_answer_fn *answer,
                              struct error *err);

/* STATUS_NOT_FOUND for the route's path, which is of this `kind`. If the commit is known to have no
 * such thing, the reply names the commit, and clients then remember that for ever. */
enum status hub_no_entry(struct request *req, const struct repository *repository, const char *kind,
                         bool is_absent, struct error *err);
