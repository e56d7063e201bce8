/* The files of one commit in a Hub cache, with the ids that the Hub gave them. */
#pragma once

#include "store/hub/repository.h"

/* Sets `files`, `count` and `is_partial` from the repository's `cache` and `commit`. */
enum status snapshot_list(struct repository *repository, struct error *err);
