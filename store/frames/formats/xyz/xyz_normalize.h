/* Writes frames of any origin as extended XYZ that has one name and one unit for each label. */
#pragma once

#include "store/frames/text/frame_writer.h"

enum { LABEL_PREFIX_MOST = 32 };

/* STATUS_BAD_REQUEST unless the names that it makes are good as keys and as columns. */
enum status xyz_check_label_prefix(const char *prefix, struct error *err);

/* Appends one frame, which is number `index` of `trajectory`. It uses
 * `scratch`, and leaves it to the caller to reset. */
enum status xyz_write_normalized(const struct frame *frame, const struct key_rules *rules,
                                 struct view trajectory, uint64_t index, struct arena *scratch,
                                 struct bytes *out, struct error *err);
