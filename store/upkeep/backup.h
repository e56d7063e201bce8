/* A consistent, compact copy of a store, which may be in use. */
#pragma once

#include "store/core/store.h"

/* `destination` must be a new or empty folder. It becomes a store only with the last step, so a
 * backup that fails or is killed is never taken for one. */
enum status backup_store(const struct store *store, const char *destination, struct error *err);
