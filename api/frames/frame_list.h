/* Selections of frames, from the whole store, from one trajectory or from a dataset. */
#pragma once

#include "server/router.h"
#include "store/frames/select/frame_query.h"

handler_fn list_frames, list_trajectory_frames, list_dataset_frames;

/* Applies the request's parameters to a query that has been begun. It does not check them. */
enum status api_read_selection(struct request *req, struct frame_query *query, struct error *err);
