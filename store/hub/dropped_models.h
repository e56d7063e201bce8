/* Models that the catalog does not have, though their files are there. Each function looks
 * through the records of all ingested files. */
#pragma once

#include "store/hub/repository.h"

/* Sets `waits_for` if a model of a plain repository could not be read, as when a scan meets it half
 * written. */
enum status dropped_models_find_unreadable(struct txn *txn, struct repository *repository,
                                           struct error *err);

/* For a repository in a cache: whether its main snapshot had models, and all have been deleted. */
enum status dropped_models_are_deleted(struct txn *txn, const struct repository *repository,
                                       bool *are_deleted, struct error *err);
