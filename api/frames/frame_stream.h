/* A streamed reply that reads stored frames. It has no snapshot while it waits for its client,
 * since one would keep LMDB from using freed pages again. It pins its trajectories instead, and
 * reads each window in a new snapshot. */
#pragma once

#include "server/reply.h"
#include "store/core/pin.h"
#include "store/frames/catalog/frame_reader.h"

/* It lies in the request's arena. Give `pin` the id of each trajectory that will be read. */
struct frame_stream {
    struct frame_reader *reader;
    struct pin pin;
    struct stream source;
};

/* The reader is still in the snapshot that the frames were found in. */
enum status frame_stream_open(struct request *req, struct frame_reader *reader,
                              struct frame_stream **stream, struct error *err);

/* Sends `source`, which must keep no view of a snapshot from one of its reads to the next. */
enum status frame_stream_reply(struct request *req, struct frame_stream *stream,
                               const struct stream *source, struct error *err);
