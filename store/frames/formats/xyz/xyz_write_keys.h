/* Writes a frame's metadata as the keys of extended XYZ, so that each reads back as it was. */
#pragma once

#include "store/frames/text/frame_writer.h"

/* Each pair is preceded by a space. */
enum status xyz_write_keys(const struct frame *frame, const struct key_rules *rules,
                           struct arena *scratch, struct bytes *out, struct error *err);
