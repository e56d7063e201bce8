/* The nine lines that start a CON frame. */
#pragma once

#include "store/frames/formats/con/con_metadata.h"
#include "store/frames/text/text_cursor.h"

enum { CON_MAX_TYPES = 1 << 16 };

struct con_header {
    struct con_metadata metadata;
    uint64_t first_line;
    size_t type_count;
    size_t *counts; /* [type_count], in the cursor's arena */
    double *masses; /* the same, in amu */
};

/* Starts `frame` afresh, and fills in all but its arrays. */
enum status con_header_read(struct text_cursor *cursor, const struct read_settings *reading,
                            struct con_header *header, struct frame *frame, struct error *err);

/* Gives an error from con_metadata.h the line of the frame's metadata. */
enum status con_header_blame_metadata(const struct con_header *header, struct error *err);

/* How many numbers `line` starts with, counting no further than `limit`. */
size_t con_count_numbers(struct view line, size_t limit);
