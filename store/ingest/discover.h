/* Finds the files of a spec on disk. It does not look at the catalog. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Adds a task for each file, in path order, with its place, type, stamp and fingerprint. A file
 * or folder that cannot be read becomes a failed task. A shard is folded into its index. */
enum status discover_files(struct ingest_plan *plan, struct error *err);
