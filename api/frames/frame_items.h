/* Frames as a JSON list, from their columns alone. */
#pragma once

#include "api/frames/frame_reply.h"

/* `total` and `next` are as in page_send(). */
enum status reply_frame_items(struct request *req, const struct frame_form *form,
                              struct frame_feed *feed, uint64_t total, struct view next,
                              struct error *err);
