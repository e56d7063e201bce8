/* Extended and plain XYZ. docs/reference/xyz.md describes what is read. */
#pragma once

#include "store/frames/frame.h"
#include "store/frames/text/frame_writer.h"
#include "store/frames/text/text_cursor.h"

bool xyz_recognise(struct view start);
enum status xyz_read(struct text_cursor *cursor, const struct read_settings *reading,
                     struct frame *frame, struct error *err);
enum status xyz_settle(struct scan_findings *findings, struct error *err);
enum status xyz_write(const struct frame *frame, const struct key_rules *rules,
                      struct arena *scratch, struct bytes *out, struct error *err);
bool xyz_is_reserved_key(struct view key);

/* An XYZ frame's text without the blank lines around it, or the byte-order mark of a file joined on
 * with cat. Other readers stop at those. */
struct view xyz_trim(struct view frame);
