/* The second lines of a file mostly differ only in their values. A pattern is one such line, parsed
 * in full, with a slot for each plain value. A line that has the same text around the slots, and a
 * value of the same kind in each, has the same header but for those values. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"

struct xyz_slot;

/* Views the arena that it was made in, and the latest line that it matched. */
struct xyz_pattern {
    struct xyz_header header;
    struct row_shape shape; /* of rows with no extra numbers */
    struct metadata_member *members;
    size_t member_count;
    struct xyz_slot *slots;
    size_t slot_count;
    struct view ending; /* the text after the last slot */
    bool is_noted;      /* by a scan */
};

/* Whether a header means the same whatever its plain values are. */
bool xyz_pattern_suits(const struct xyz_header *header);

/* Completes a pattern whose `header` suits, and was parsed from a padded line in `arena`. */
enum status xyz_pattern_make(struct xyz_pattern *pattern, struct arena *arena, struct error *err);

/* On a match, the header and the members have the line's values; without `converts`, only their
 * text. ROWS_PADDING bytes after the line must be readable. */
bool xyz_pattern_match(struct xyz_pattern *pattern, struct view line, bool converts);
