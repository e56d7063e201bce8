/* Walks through a file a frame at a time, with the format's reader skipping the rows. Each
 * step() looks at the text that is left in the window:
 *
 *     only blank lines ------------------------> take_tail()
 *     a frame that ends in a newline ----------> accept_frame()
 *     the window ends before the frame does ---> read_more()
 *     anything else ---------------------------> take_doubtful_frame()
 *
 * Only the last parses rows, to tell a whole frame from a cut one and from a malformed one. */
#include "store/frames/formats/frame_scan.h"

#include "base/file.h"
#include "store/core/warnings.h"
#include "store/files/signatures.h"
#include "store/frames/formats/frame_format.h"
#include "store/frames/text/text_faults.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* The window starts small enough to stay in the processor's cache, and grows to hold a frame. */
enum { FIRST_WINDOW = 256 << 10, MAX_SEEK = 1 << 20, MAX_TAIL = 1 << 20, LAST_FIELD = 32 };

#define DROPPED_FRAME "that partial frame is left out"
#define SUSPECT_FRAME "so the file may be cut short; allow_partial_tail leaves that frame out"

struct frame_scanner {
    const struct frame_scan_request *request;
    const struct frame_format *format;
    struct file_outline *outline;
    struct scan_findings findings;
    struct bytes window;
    size_t window_limit;
    struct view rest; /* of the window, from the start of the next frame */
    uint64_t offset;  /* of `rest` in the file */
    uint64_t line;    /* the lines before `rest` */
    struct piece_cutter cutter;
    struct file_stretch *stretch; /* NULL for a whole file */
    uint64_t stop;                /* no frame that starts here or later is taken */
    char last_field[LAST_FIELD];  /* of the frame before */
    size_t last_natoms;           /* of the frame before */
    size_t natoms;                /* of the frame just read */
    size_t last_decimals;         /* of the last field of every frame so far; 0 if they differ */
    struct arena arena;
    struct dictionary words;
    struct format_memory memory;
    bool done;
};

enum status frame_exceeds_memory(uint64_t line, uint64_t bytes, struct error *err)
{
    error_format(err, STATUS_TOO_LARGE, line,
                 "a frame with %" PRIu64 " MiB of text or more is too large for the worker's "
                 "memory; ingest the file again with more memory or fewer ranks",
                 bytes >> 20);
    return error_status(err);
}

static size_t largest_window(const struct frame_scanner *scanner)
{
    uint64_t budget = scanner->request->frame_budget;
    return budget && budget < FRAME_MAX_BYTES ? budget : FRAME_MAX_BYTES;
}

static bool sees_end(const struct frame_scanner *scanner)
{
    return scanner->offset + scanner->rest.size == scanner->request->size;
}

static enum status read_more(struct frame_scanner *scanner, struct error *err)
{
    struct bytes *window = &scanner->window;
    size_t kept = scanner->rest.size, most = largest_window(scanner);
    if (kept >= most)
        return frame_exceeds_memory(scanner->line + 1, kept, err);
    if (kept)
        memmove(window->data, scanner->rest.data, kept);
    window->size = kept;
    if (kept > scanner->window_limit / 4)
        scanner->window_limit = kept < most / 4 ? 4 * kept : most;
    uint64_t left = scanner->request->size - scanner->offset - kept;
    size_t size = left < scanner->window_limit - kept ? left : scanner->window_limit - kept;
    char *room = bytes_reserve(window, size + ROWS_PADDING);
    if (!room)
        return error_no_memory(err);
    TRY(file_read(scanner->request->fd, scanner->offset + kept, room, size, err));
    memset(room + size, 0, ROWS_PADDING);
    window->size += size;
    scanner->rest = bytes_view(window);
    return STATUS_OK;
}

static void advance(struct frame_scanner *scanner, size_t size)
{
    assert(size <= scanner->rest.size);
    scanner->rest = view_after(scanner->rest, size);
    scanner->offset += size;
}

static struct view last_field_of(struct view text)
{
    text = view_trim(text);
    size_t start = text.size;
    while (start && !is_blank(text.data[start - 1]) && text.data[start - 1] != '\n')
        start--;
    return view_after(text, start);
}

/* The characters after the point. */
static size_t decimals_of(struct view field)
{
    const char *point = field.size ? memchr(field.data, '.', field.size) : NULL;
    return point ? field.size - (size_t)(point + 1 - field.data) : 0;
}

static void accept_frame(struct frame_scanner *scanner, const struct text_cursor *cursor)
{
    size_t size = scanner->rest.size - cursor->rest.size;
    struct view field = last_field_of((struct view){scanner->rest.data, size});
    bool is_steady = !scanner->outline->frames || decimals_of(field) == scanner->last_decimals;
    scanner->last_decimals = is_steady ? decimals_of(field) : 0;
    scanner->last_natoms = scanner->natoms;
    memset(scanner->last_field, 0, LAST_FIELD);
    if (field.size && field.size < LAST_FIELD)
        memcpy(scanner->last_field, field.data, field.size);

    if (scanner->stretch) {
        bytes_put_varint(&scanner->stretch->frames, size);
        bytes_put_varint(&scanner->stretch->frames, cursor->line - scanner->line);
        scanner->outline->frames++;
    } else {
        piece_cutter_add_frame(&scanner->cutter, size, cursor->line - scanner->line);
    }
    advance(scanner, size);
    scanner->line = cursor->line;
}

static void forget_findings(struct frame_scanner *scanner)
{
    struct file_outline *outline = scanner->outline;
    outline->reading.options = scanner->request->options;
    outline->warnings.size = 0;
    format_memory_forget(&scanner->memory);
    if (scanner->findings.notes)
        memset(scanner->findings.notes, 0, scanner->format->notes_bytes);
}

static enum status read_frame(struct frame_scanner *scanner, enum row_source source,
                              struct text_cursor *cursor, struct error *err)
{
    struct file_outline *outline = scanner->outline;
    struct frame frame;
    scanner->findings.frames = outline->frames;
    arena_reset(&scanner->arena);
    *cursor = (struct text_cursor){.source = source,
                                   .rest = scanner->rest,
                                   .line = scanner->line,
                                   .arena = &scanner->arena,
                                   .words = &scanner->words,
                                   .findings = &scanner->findings,
                                   .memory = &scanner->memory};
    enum status status = scanner->format->read(cursor, &outline->reading, &frame, err);
    cursor->findings = NULL;
    scanner->natoms = status == STATUS_OK ? frame.natoms : 0;
    return status;
}

/* Whether the last number has fewer decimals than every frame ended with, and than the other
 * numbers that end the last rows, of which there must be some. */
static bool lacks_decimals(const struct frame_scanner *scanner)
{
    enum { ROWS = 16, FIELDS = 3 };
    struct view text = scanner->rest;
    size_t others = 0;
    if (decimals_of(last_field_of(text)) >= scanner->last_decimals)
        return false;
    for (size_t row = 0; row < ROWS; row++) {
        const char *newline = memrchr(text.data, '\n', text.size);
        struct view line = view_after(text, newline ? (size_t)(newline - text.data) : text.size);
        text.size -= line.size;
        if (!text.size || !memchr(text.data, '\n', text.size))
            break; /* the first two lines are no rows */
        for (size_t i = 0; i < FIELDS && view_trim(line).size; i++) {
            struct view field = last_field_of(line);
            line.size = (size_t)(field.data - line.data);
            if (!(row || i) || !decimals_of(field))
                continue;
            if (decimals_of(field) != scanner->last_decimals)
                return false;
            others++;
        }
    }
    return others >= FIELDS - 1;
}

/* Whether the last field is only the start of the id that ended a like frame. In a row with no
 * point, as people write by hand, a whole number is as likely a coordinate. */
static bool lacks_digits(const struct frame_scanner *scanner)
{
    struct view text = scanner->rest;
    struct view field = last_field_of(text), earlier = view_of(scanner->last_field);
    const char *newline = memrchr(text.data, '\n', text.size);
    struct view row = view_after(text, newline ? (size_t)(newline - text.data) : 0);
    return scanner->natoms == scanner->last_natoms && field.size < earlier.size &&
           !decimals_of(earlier) && view_starts_with(earlier, field) && decimals_of(row);
}

/* A file cut inside its last number still parses. The frame before can give that away, when the
 * number is one that repeats, such as an atom's id, or that has a steady format. */
static bool last_field_is_cut(const struct frame_scanner *scanner)
{
    return !is_blank(scanner->rest.data[scanner->rest.size - 1]) &&
           (lacks_digits(scanner) || lacks_decimals(scanner));
}

bool frame_scan_warns_of_end(const char *warning)
{
    return strstr(warning, DROPPED_FRAME) || strstr(warning, SUSPECT_FRAME);
}

static void drop_partial_frame(struct frame_scanner *scanner)
{
    warnings_add(&scanner->outline->warnings,
                 "the file ends inside the frame that starts on line %" PRIu64 "; " DROPPED_FRAME,
                 scanner->line + 1);
    scanner->done = true;
}

/* Skipping rows cannot tell a malformed frame from a short one, nor find its first fault. */
static enum status take_doubtful_frame(struct frame_scanner *scanner, struct error *err)
{
    bool may_drop = scanner->request->allow_partial_tail && scanner->outline->frames;
    struct text_cursor cursor;
    enum status status = read_frame(scanner, ROWS_PARSED, &cursor, err);
    bool is_cut = status == STATUS_BAD_FILE &&
                  (cursor.cut || (cursor.unterminated && err->line == cursor.line));
    if (status != STATUS_OK)
        text_faults_name_unseen(scanner->rest, scanner->line + 1, err);
    if (status != STATUS_OK && !is_cut)
        return status;
    if (!sees_end(scanner))
        return error_at_line(err, scanner->line + 1, "a frame may have at most %d MiB of text",
                             FRAME_MAX_BYTES >> 20);
    bool is_suspect = !is_cut && last_field_is_cut(scanner);
    if (is_suspect && !may_drop)
        warnings_add(&scanner->outline->warnings,
                     "line %" PRIu64 " has no newline, and its last field is shorter than in the "
                     "frame before, " SUSPECT_FRAME,
                     cursor.line);
    if (may_drop && (is_cut || is_suspect))
        drop_partial_frame(scanner);
    else if (!is_cut)
        accept_frame(scanner, &cursor);
    else
        return text_cursor_add_hint(
            err, scanner->outline->frames
                     ? "allow_partial_tail keeps the whole frames before this one"
                     : "the file has no whole frame");
    return STATUS_OK;
}

static enum status take_tail(struct frame_scanner *scanner, struct error *err)
{
    if (scanner->rest.size > MAX_TAIL)
        return error_at_line(err, scanner->line + 1, "more than %d MiB of blank lines start here",
                             MAX_TAIL >> 20);
    if (!sees_end(scanner))
        return read_more(scanner, err);
    bytes_put_view(&scanner->outline->tail, scanner->rest);
    scanner->done = true;
    return scanner->outline->frames ? STATUS_OK : error_at_line(err, 1, "the file has no frames");
}

static bool is_all_blank(struct view text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!is_blank(text.data[i]) && text.data[i] != '\n')
            return false;
    return true;
}

/* A field takes as much memory when it is parsed as five bytes of text do, however short it is. */
static enum status check_fields_fit(const struct frame_scanner *scanner, size_t size,
                                    struct error *err)
{
    enum { BYTES_PER_FIELD = 5 };
    const unsigned char *text = (const unsigned char *)scanner->rest.data;
    uint64_t budget = scanner->request->frame_budget, fields = 0;
    if (!budget || size <= FRAME_SMALL_BYTES)
        return STATUS_OK;
    for (size_t i = 1; i < size; i++)
        fields += text[i] <= ' ' && text[i - 1] > ' ';
    return fields * BYTES_PER_FIELD > budget ? frame_exceeds_memory(scanner->line + 1, size, err)
                                             : STATUS_OK;
}

/* Takes a frame or the tail, or else reads more of the file. */
static enum status step(struct frame_scanner *scanner, struct error *err)
{
    if (is_all_blank(scanner->rest))
        return take_tail(scanner, err);
    struct bytes *warnings = &scanner->outline->warnings;
    size_t warned = warnings->size;
    struct text_cursor cursor;
    enum status status = read_frame(scanner, ROWS_SKIPPED, &cursor, err);
    if (status != STATUS_OK && status != STATUS_BAD_FILE)
        return status;
    bool needs_more = cursor.touched_end && !sees_end(scanner);
    if (!needs_more)
        TRY(check_fields_fit(scanner, scanner->rest.size - cursor.rest.size, err));
    if (status == STATUS_OK && !needs_more && cursor.rest.data[-1] == '\n') {
        accept_frame(scanner, &cursor);
        return STATUS_OK;
    }
    warnings->size = warned; /* a line that the window cuts short may seem to need one */
    if (needs_more && scanner->rest.size < FRAME_MAX_BYTES)
        return read_more(scanner, err);
    return take_doubtful_frame(scanner, err);
}

/* Moves to the first line after the window's first byte at which a frame can be read. */
static enum status seek_frame(struct frame_scanner *scanner, struct error *err)
{
    uint64_t limit = scanner->offset + MAX_SEEK;
    struct text_cursor cursor;
    for (enum status status = STATUS_BAD_FILE; status != STATUS_OK;) {
        const char *newline = memchr(scanner->rest.data, '\n', scanner->rest.size);
        if (!newline || scanner->offset > limit)
            return error_set(err, STATUS_NOT_FOUND, "no frame starts nearby");
        advance(scanner, (size_t)(newline + 1 - scanner->rest.data));
        for (;;) {
            status = read_frame(scanner, ROWS_SKIPPED, &cursor, err);
            if (!cursor.touched_end || sees_end(scanner) || scanner->rest.size > MAX_SEEK)
                break;
            TRY(read_more(scanner, err));
        }
    }
    forget_findings(scanner); /* the false starts showed nothing real */
    return STATUS_OK;
}

static enum status scan(struct frame_scanner *scanner, struct error *err)
{
    TRY(frame_format_find(scanner->request->format, &scanner->format, err));
    if (scanner->format->notes_bytes) {
        scanner->findings.notes = calloc(1, scanner->format->notes_bytes);
        if (!scanner->findings.notes)
            return error_no_memory(err);
    }
    TRY(read_more(scanner, err));
    if (scanner->offset && scanner->stretch) {
        TRY(seek_frame(scanner, err));
    } else if (!scanner->offset && view_starts_with(scanner->rest, view_of(BYTE_ORDER_MARK))) {
        bytes_put_text(&scanner->outline->head, BYTE_ORDER_MARK);
        advance(scanner, strlen(BYTE_ORDER_MARK));
    }
    scanner->cutter = (struct piece_cutter){scanner->outline, scanner->offset, scanner->line};
    if (scanner->stretch)
        scanner->stretch->start = scanner->offset;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !scanner->done && scanner->offset < scanner->stop)
        status = step(scanner, err);
    if (status == STATUS_NO_MEMORY && scanner->rest.size >= FRAME_SMALL_BYTES)
        status = frame_exceeds_memory(scanner->line + 1, scanner->rest.size, err);
    piece_cutter_end_piece(&scanner->cutter);
    if (status == STATUS_BAD_FILE && !scanner->outline->frames)
        TRY(text_faults_check_start(scanner->rest, err));
    if (status == STATUS_OK && scanner->format->settle)
        status = scanner->format->settle(&scanner->findings, err);
    if (scanner->outline->reading.options.dialect == DIALECT_AUTO)
        scanner->outline->reading.options.dialect = DIALECT_NONE;
    TRY(bytes_status(&scanner->outline->pieces, err));
    TRY(bytes_status(&scanner->outline->head, err));
    TRY(bytes_status(&scanner->outline->tail, err));
    TRY(bytes_status(&scanner->outline->warnings, err));
    return status;
}

/* `scanner` has its request, its outline and its bounds. */
static enum status run(struct frame_scanner *scanner, struct error *err)
{
    struct file_outline *outline = scanner->outline;
    *outline =
        (struct file_outline){.reading = {scanner->request->format, scanner->request->options}};
    scanner->findings = (struct scan_findings){&outline->reading, &outline->warnings,
                                               .name = scanner->request->name};
    scanner->window_limit = FIRST_WINDOW;
    enum status status = scan(scanner, err);
    free(scanner->findings.notes);
    bytes_close(&scanner->window);
    arena_close(&scanner->arena);
    arena_close(&scanner->memory.arena);
    dictionary_close(&scanner->words);
    return status;
}

enum status frame_scan_file(const struct frame_scan_request *request, struct file_outline *outline,
                            struct error *err)
{
    return run(&(struct frame_scanner){.request = request,
                                       .outline = outline,
                                       .offset = request->offset,
                                       .line = request->lines_before,
                                       .stop = UINT64_MAX},
               err);
}

enum status frame_scan_stretch(const struct frame_scan_request *request, uint64_t from, uint64_t to,
                               struct file_stretch *stretch, struct error *err)
{
    assert(from <= to);
    struct frame_scanner scanner = {.request = request,
                                    .outline = &stretch->outline,
                                    .offset = from ? from - 1 : 0,
                                    .stretch = stretch,
                                    .stop = to};
    *stretch = (struct file_stretch){0};
    TRY(run(&scanner, err));
    /* It takes the frame before to tell whether the last one is cut short. */
    if (scanner.done && stretch->outline.frames < 2)
        return error_set(err, STATUS_NOT_FOUND, "the last frame stands alone");
    return bytes_status(&stretch->frames, err);
}

void file_stretch_close(struct file_stretch *stretch)
{
    file_outline_close(&stretch->outline);
    bytes_close(&stretch->frames);
}

void file_outline_close(struct file_outline *outline)
{
    bytes_close(&outline->head);
    bytes_close(&outline->tail);
    bytes_close(&outline->pieces);
    bytes_close(&outline->warnings);
}
