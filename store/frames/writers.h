/* The writers behind convert.h. Failures to grow collect in `out`. */
#pragma once

#include "store/frames/convert.h"

enum status con_write(const struct frame *frame, const struct reading *reading,
                      struct arena *scratch, struct bytes *out, struct error *err);
enum status xyz_write(const struct frame *frame, const struct reading *reading,
                      struct arena *scratch, struct bytes *out, struct error *err);

/* What to do with a key of the frame's metadata. */
enum key_fate {
    KEY_KEPT,
    KEY_REPLACED, /* the writer says the same in its own way */
    KEY_RENAMED,  /* the target would misread it, so it gets the prefix below */
};

#define RENAMED_PREFIX "meta."

enum key_fate convert_key_fate(struct view key, const struct frame *frame,
                               const struct reading *reading, enum frame_format target);

/* Writes a number so that it reads back exactly; "nan", "inf" or "-inf" if it is not finite. */
void convert_put_real(struct bytes *out, double value);

/* The same for several, with a space between each two. */
void convert_put_reals(struct bytes *out, const double *values, size_t count);

bool convert_has_cell(const struct frame *frame);
