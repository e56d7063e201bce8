/* Extended and plain XYZ. docs/reference/xyz.md describes what is read. */
#pragma once

#include "store/frames/formats/xyz/xyz_dialects.h"
#include "store/frames/formats/xyz/xyz_labels.h"
#include "store/frames/frame.h"
#include "store/frames/text/frame_writer.h"
#include "store/frames/text/text_cursor.h"

/* What a scan keeps of a file. */
struct xyz_findings {
    struct label_findings labels;
    struct dialect_findings dialects;
};

bool xyz_recognise(struct view start);
enum status xyz_read(struct text_cursor *cursor, const struct read_settings *reading,
                     struct frame *frame, struct error *err);
enum status xyz_settle(struct scan_findings *findings, struct error *err);
enum status xyz_write(const struct frame *frame, const struct key_rules *rules,
                      struct arena *scratch, struct bytes *out, struct error *err);
bool xyz_is_reserved_key(struct view key);

/* Adds the warning that a scan with dialect=none gives if this frame bears a dialect's mark. `name`
 * is that of its file. */
void xyz_warn_of_dialect(struct view frame, const char *name, struct arena *scratch,
                         struct bytes *warnings);

/* An XYZ frame's text without the blank lines around it, the byte-order mark of a file joined on
 * with cat, ORCA's separator or xtb's velocities. Other readers stop at those. */
struct view xyz_trim(struct view frame);
