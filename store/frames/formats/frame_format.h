/* The table of the text formats of frames. All that is particular to a format is reached through
 * its row; the scan, the codec, the catalog and selection are the same for all. To add one, write
 * the row's functions in a folder of its own, and add a value to enum frame_format_id and a row to
 * frame_format.c. */
#pragma once

#include "store/frames/frame.h"
#include "store/frames/frame_limits.h"
#include "store/frames/text/frame_writer.h"
#include "store/frames/text/text_cursor.h"

/* The `format` of an imported trajectory. A request may give it for "extxyz". */
#define FORMAT_OF_IMPORTS "xyz"

struct frame_format {
    const char *name; /* as a request and a trajectory's entry spell it */
    const char *media_type;
    const char *suffixes[4]; /* of its files, in lower case; the unused ones are NULL */

    /* Whether a file that starts so is meant to be of this format, even if it is faulty. */
    bool (*recognise)(struct view start);
    /* Reads one frame, taking at least one line. What `frame` views is in the cursor's arena or
     * text. Which lines it takes as rows, and of what shape, must not depend on `reading`. */
    enum status (*read)(struct text_cursor *cursor, const struct read_settings *reading,
                        struct frame *frame, struct error *err);
    /* The size of the notes that `read` keeps during a scan. They are plain data, and start zeroed.
     */
    size_t notes_bytes;
    /* Completes the file's `reading` once a scan has seen every frame. May be NULL. */
    enum status (*settle)(struct scan_findings *findings, struct error *err);

    /* Appends one frame, which ends in a newline. Failures to grow collect in `out`. */
    enum status (*write)(const struct frame *frame, const struct key_rules *rules,
                         struct arena *scratch, struct bytes *out, struct error *err);
    /* Whether a key describes a frame's text, as its columns or units do, and not its content. */
    bool (*is_reserved_key)(struct view key);
    bool keeps_reserved_keys; /* `read` leaves those in the frame's metadata */
    /* The part of a frame's original text that may stand between other frames. May be NULL. */
    struct view (*trim)(struct view frame);
};

/* `id` must be below FORMAT_COUNT. */
const struct frame_format *frame_format_of(enum frame_format_id id);

/* The same for an id that was stored or sent: STATUS_BAD_FILE if there is no such format. */
enum status frame_format_find(enum frame_format_id id, const struct frame_format **format,
                              struct error *err);

/* Whether `name` ends in a format's suffix, in any letter case. If so, that is taken off. */
bool frame_format_take_suffix(struct view *name, enum frame_format_id *id);

/* Tells the format of a file from its first bytes (64 KiB is plenty). STATUS_BAD_FILE says what
 * they look like instead, with a hint to use --data-binary if the newlines are gone. */
enum status frame_format_guess(struct view start, enum frame_format_id *id, struct error *err);

/* `text` ends with one frame, from `start` on. Takes off what would stop other programs from
 * reading it as one of a sequence. */
void frame_format_trim(enum frame_format_id id, struct bytes *text, size_t start);
