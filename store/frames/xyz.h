/* Extended and plain XYZ. docs/reference/xyz.md describes what is read. */
#pragma once

#include "store/frames/format.h"

bool xyz_recognise(struct view start);
enum status xyz_read(struct text_cursor *cursor, const struct reading *reading, struct frame *frame,
                     struct error *err);
enum status xyz_settle(struct file_survey *survey, struct error *err);
