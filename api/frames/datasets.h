/* /v1/datasets, but for their frames, which are read as a trajectory's are. */
#pragma once

#include "base/document.h"
#include "server/router.h"
#include "store/frames/catalog/dataset.h"

handler_fn list_datasets, get_dataset, put_dataset, delete_dataset;

/* The dataset of this name, if its digest is the `version=` asked for. It lies in the request's
 * arena, and views `catalog`. */
enum status api_find_dataset(struct request *req, struct txn *catalog, struct view name,
                             const struct dataset **dataset, struct error *err);

/* As the routes give it. */
json_t *dataset_describe(const struct dataset *dataset, struct arena *arena);
