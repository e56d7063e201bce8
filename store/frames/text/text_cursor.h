/* What a format reads a frame through. A format asks for literal lines and for runs of rows, and
 * the cursor skips the rows, parses them, or hands over tables that were stored. So a format's
 * grammar is written once, and the scan, the encoder and the decoder cannot disagree. */
#pragma once

#include "base/arena.h"
#include "store/frames/read_options.h"
#include "store/frames/text/rows.h"

enum row_source {
    ROWS_SKIPPED, /* no table is made, and the format fills in no arrays */
    ROWS_PARSED,
    ROWS_STORED, /* the text is only the frame's literal lines */
};

/* What a scan learns about a whole file. A format may be shown a frame more than once. */
struct scan_findings {
    struct read_settings *reading;
    struct bytes *warnings;
    uint64_t frames;  /* before this one */
    void *notes;      /* the format's own; see `notes_bytes` in frame_format.h */
    const char *name; /* the file's path, or an upload's name; may be NULL */
};

/* What a format keeps from one frame to the next, to read like frames faster. It never changes what
 * is read. Forget it before another format, other options or other findings. A zeroed one is empty.
 */
struct format_memory {
    struct arena arena;
    void *state; /* the format's own, in the arena */
};

static inline void format_memory_forget(struct format_memory *memory)
{
    arena_reset(&memory->arena);
    memory->state = NULL;
}

struct text_cursor {
    enum row_source source;
    struct view rest; /* padded as rows_parse() needs, if it is to be parsed */
    uint64_t line;    /* the number of the last line taken */
    struct arena *arena;
    struct dictionary *words;       /* for parsing */
    struct scan_findings *findings; /* NULL except in a scan */
    /* The stored tables still to come; or, for parsing, those of a frame that may be similar. */
    const struct row_table *guide;
    struct format_memory *memory; /* may be NULL; with it, `rest` must be padded */
    bool wants_members;           /* a frame may have its `members` in place of its `metadata` */

    struct row_table *first_table; /* of those parsed */
    struct row_table *last_table;
    size_t literal_bytes; /* since the last table */
    bool touched_end;     /* more text might have changed the outcome */
    bool unterminated;    /* the last literal line taken had no newline */
    bool cut;             /* the failure is only that the text stops too soon */
};

/* Takes a line, without its line ending or the blanks around it. False at the end of the text. */
bool text_cursor_take_line(struct text_cursor *cursor, struct view *line);

/* The same, but the end of the text is an error that says that `what` should be there. */
enum status text_cursor_line(struct text_cursor *cursor, const char *what, struct view *line,
                             struct error *err);

/* Looks at up to `count` lines without taking them, and returns how many there are. */
size_t text_cursor_peek(struct text_cursor *cursor, struct view *lines, size_t count);

/* `table` is NULL when rows are skipped. After STATUS_BAD_FILE it may hold the rows before the
 * faulty one, which the format should check first, so as to report the lowest line. */
enum status text_cursor_rows(struct text_cursor *cursor, size_t count,
                             const struct row_shape *shape, const struct row_table **table,
                             struct error *err);

/* Adds the way out to an error that is set, and returns its status. */
enum status text_cursor_add_hint(struct error *err, const char *hint);

/* Moves the next run of non-blank characters from `line` to `token`. False if there is none. */
bool line_take_token(struct view *line, struct view *token);
