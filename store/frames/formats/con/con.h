/* The CON format of eOn, versions 1 to 3.1: the functions of its row in frame_format.c. */
#pragma once

#include "store/frames/frame.h"
#include "store/frames/text/frame_writer.h"
#include "store/frames/text/text_cursor.h"

bool con_recognise(struct view start);
enum status con_read(struct text_cursor *cursor, const struct read_settings *reading,
                     struct frame *frame, struct error *err);
enum status con_write(const struct frame *frame, const struct key_rules *rules,
                      struct arena *scratch, struct bytes *out, struct error *err);
bool con_is_reserved_key(struct view key);
