/* Writes a frame as text of any format, whatever it was read from. docs/reference/xyz.md says
 * what each format keeps. */
#pragma once

#include "base/arena.h"
#include "store/frames/frame.h"
#include "store/frames/read_options.h"

/* Appends one frame, which ends in a newline, so frames may be appended one after another.
 * `reading` is that of the frame's trajectory. It uses `scratch` and leaves it to the caller to
 * reset. A frame that is wanted in the format it came in should be sent as its original text
 * instead. */
enum status frame_convert(const struct frame *frame, const struct read_settings *reading,
                          enum frame_format_id format, struct arena *scratch, struct bytes *out,
                          struct error *err);

/* The same as extended XYZ with one name for each label, `label_prefix` before it; see
 * xyz_normalize.h. The frame is number `index` of `trajectory`. */
enum status frame_normalize(const struct frame *frame, const struct read_settings *reading,
                            const char *label_prefix, struct view trajectory, uint64_t index,
                            struct arena *scratch, struct bytes *out, struct error *err);
