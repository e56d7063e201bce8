/* The text formats of trajectories. Everything else in the scan and the codec is shared. */
#pragma once

#include "store/frames/cursor.h"
#include "store/frames/frame.h"

enum { FRAME_MAX_BYTES = 256 << 20, FRAME_MAX_ATOMS = 1 << 23 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct format {
    const char *name;
    /* Whether a file that starts so is meant to be of this format, even if it is faulty. */
    bool (*recognise)(struct view start);
    /* Reads one frame, taking at least one line. What `frame` views is in the cursor's arena or
     * text. Which lines it takes as rows, and of what shape, must not depend on `reading`. */
    enum status (*read)(struct text_cursor *cursor, const struct reading *reading,
                        struct frame *frame, struct error *err);
    /* Completes the survey's reading once a scan has seen every frame. May be NULL. */
    enum status (*settle)(struct file_survey *survey, struct error *err);
};

/* STATUS_BAD_FILE if there is no such format. */
enum status format_find(enum frame_format id, const struct format **format, struct error *err);

/* STATUS_BAD_FILE, saying what they look like, if a file's first bytes are not lines of text that
 * any format could read. Comments may hold anything, so ask only once reading has failed. */
enum status format_check_text(struct view start, struct error *err);

/* Adds to a bad file's error if its line has a character that does not show in the message. `text`
 * starts at `first_line`. Returns the error's status. */
enum status format_name_unseen(struct view text, uint64_t first_line, struct error *err);
