/* A streamed reply whose source makes it in pieces of its own sizes. */
#pragma once

#include "base/bytes.h"
#include "server/reply.h"

/* Writes the next piece, which may be empty, to the empty `out`. It sets `ended` with the last. */
typedef enum status piece_fn(void *state, struct bytes *out, bool *ended, struct error *err);

/* Gives `stream` its `read` and `state`. `state` must last as long as the request. */
enum status pieces_open(struct request *req, piece_fn *next, void *state, struct stream *stream,
                        struct error *err);
