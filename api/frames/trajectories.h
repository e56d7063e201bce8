/* /v1/trajectories */
#pragma once

#include "server/router.h"
#include "store/frames/catalog/frame_reader.h"

handler_fn list_trajectories, get_trajectory, delete_trajectory, get_trajectory_file;

/* The trajectory that the path names, if it is the `version=` asked for. */
enum status api_find_trajectory(struct request *req, struct txn *catalog,
                                struct trajectory *trajectory, struct error *err);

/* A reader on a new snapshot of the catalog. The snapshot ends when the handler returns; see
 * frame_stream.h for a reply that reads on. */
enum status api_frame_reader(struct request *req, struct frame_reader **reader, struct error *err);
