/* Finds where a file's frames lie, so that its text can be shared out among ranks.
 *
 *     file     | head | piece                 | piece         | tail |
 *     groups          | group | group | group | group | group |
 *     frames          | | | | | | | | | | | | | | | | | | | | |
 */
#pragma once

#include "base/bytes.h"
#include "store/frames/read_options.h"

/* A run of whole groups, of a few MiB unless one frame is larger. Plain data. Where pieces and
 * groups are cut depends on the file alone. */
struct text_piece {
    uint64_t offset;
    uint64_t bytes;
    uint64_t first_frame;
    uint64_t first_line; /* from 1 */
};

/* The text is `head`, then the pieces end to end, then `tail`. */
struct file_outline {
    struct read_settings reading;
    uint64_t frames;
    struct bytes head;   /* a byte-order mark */
    struct bytes tail;   /* blank lines after the last frame; a dropped partial frame is not kept */
    struct bytes pieces; /* an array of struct text_piece */
    struct bytes warnings; /* see store/core/warnings.h */
};

struct frame_scan_request {
    int fd; /* plain text */
    uint64_t size;
    enum frame_format_id format;
    struct read_options options;
    bool allow_partial_tail;
    uint64_t frame_budget; /* the bytes of the largest frame that there is memory for; 0 for any */
    const char *name;      /* see struct scan_findings */
    /* Where frame_scan_file() starts, which must be at a group. The outline then counts frames from
     * there, and bytes and lines from the start of the file. */
    uint64_t offset;
    uint64_t lines_before;
};

/* STATUS_TOO_LARGE, for a frame of at least `bytes` that starts on `line`. */
enum status frame_exceeds_memory(uint64_t line, uint64_t bytes, struct error *err);

/* Reads the text once, in bounded memory, and checks only what it must to find the frames.
 * On STATUS_BAD_FILE the outline holds the pieces before the frame to blame: parsing those may
 * find a fault on an earlier line, which is then the one to report. Close it either way. */
enum status frame_scan_file(const struct frame_scan_request *request, struct file_outline *outline,
                            struct error *err);
void file_outline_close(struct file_outline *outline);

/* Whether a scan's warning is about where the file ends, and so lapses when it grows. */
bool frame_scan_warns_of_end(const char *warning);

/* The frames that start in [from, to) of a file, so that several ranks can share its scan. */
struct file_stretch {
    uint64_t start;              /* of its first frame: a guess, unless `from` is 0 */
    struct file_outline outline; /* as if the stretch were the whole file, but without pieces */
    struct bytes frames;         /* the bytes and the lines of each, as varints */
};

/* The result counts only if the stretch before ends at `start`. An error says nothing about the
 * file: leave that to frame_scan_file(). Close it either way. */
enum status frame_scan_stretch(const struct frame_scan_request *request, uint64_t from, uint64_t to,
                               struct file_stretch *stretch, struct error *err);
void file_stretch_close(struct file_stretch *stretch);

/* Cuts a file's frames into pieces as they come. Set `outline` and `offset` in a zeroed one. */
struct piece_cutter {
    struct file_outline *outline;
    uint64_t offset; /* of the next frame */
    uint64_t line;   /* the lines before it */
    struct text_piece piece;
    size_t group_frames;
    uint64_t group_bytes;
};

void piece_cutter_add_frame(struct piece_cutter *cutter, uint64_t bytes, uint64_t lines);
void piece_cutter_end_piece(struct piece_cutter *cutter);
