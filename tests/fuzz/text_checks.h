/* Takes a trajectory's text the way of an ingest, and back. */
#pragma once

#include "base/arena.h"
#include "store/frames/frame.h"
#include "store/frames/read_options.h"

/* Whether it is accepted. If so, it must come back byte for byte. */
bool check_round_trip(struct view file, enum frame_format_id format, struct arena *arena);

/* Writing a frame in either format reads all of its arrays. */
void check_frame(const struct frame *frame, const struct read_settings *reading,
                 struct arena *arena);
