/* One frame as JSON. */
#pragma once

#include "server/request.h"
#include "store/frames/catalog/frame_reader.h"

/* What `frame` views must last as long as the request, since a large one is streamed. */
enum status reply_frame_json(struct request *req, const struct frame_address *address,
                             const char *url, const struct frame *frame, struct error *err);
