/* A streamed reply whose source makes it in pieces of its own sizes. */
#pragma once

#include "base/bytes.h"
#include "server/request.h"

/* Writes the next piece, which may be empty, to the empty `out`. It sets `ended` with the last. */
typedef enum status piece_fn(void *state, struct bytes *out, bool *ended, struct error *err);

/* `size` may be STREAM_SIZE_UNKNOWN. `state` must last as long as the request. */
enum status reply_pieces(struct request *req, const char *content_type, uint64_t size,
                         piece_fn *next, void *state, struct error *err);
