/* Looks for the cause of a failure to read text: another kind of file, or an invisible character.
 */
#include "store/frames/text/text_faults.h"

#include "store/files/signatures.h"
#include "store/frames/text/text_cursor.h"

/* More than one in a hundred of the first bytes is a control character. */
static bool is_binary(struct view start)
{
    size_t controls = 0, size = start.size < 512 ? start.size : 512;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)start.data[i] < '\t')
            controls++;
    return 100 * controls > size;
}

enum status text_faults_check_start(struct view start, struct error *err)
{
    if (!view_trim(start).size)
        return error_at_line(err, 1, "the file is empty%s",
                             start.size ? " but for blank lines" : "");
    TRY(signature_check_frames(start, err));
    if (is_binary(start))
        return error_at_line(err, 1, "the file is binary data, not text");
    if (!memchr(start.data, '\n', start.size))
        return error_at_line(err, 1,
                             "the file is one line with no newlines; curl -d strips them, so "
                             "upload with --data-binary");
    return STATUS_OK;
}

static const struct {
    struct view bytes;
    const char *hint;
} UNSEEN[] = {
    {{"\0", 1}, "the line has NUL bytes, as a crash or a full disk leaves; remove them"},
    {{"\x1A", 1}, "the line has Ctrl-Z, the end mark of DOS; remove it"},
    {{"\xC2\xA0", 2}, "the line has a no-break space (U+00A0); use a plain space"},
    {{"\xE2\x80\x89", 3}, "the line has a thin space (U+2009); use a plain space"},
    {{"\xE2\x80\x8B", 3}, "the line has a zero-width space (U+200B); remove it"},
    {{"\xE2\x80\xAF", 3}, "the line has a narrow no-break space (U+202F); use a plain space"},
    {{"\xE3\x80\x80", 3}, "the line has an ideographic space (U+3000); use a plain space"},
};

enum status text_faults_name_unseen(struct view text, uint64_t first_line, struct error *err)
{
    struct text_cursor cursor = {.rest = text, .line = first_line - 1};
    struct view line = {0};
    bool has_line = err->status == STATUS_BAD_FILE;
    while (has_line && cursor.line < err->line)
        has_line = text_cursor_take_line(&cursor, &line);
    for (size_t i = 0; line.size && i < COUNT_OF(UNSEEN); i++)
        if (memmem(line.data, line.size, UNSEEN[i].bytes.data, UNSEEN[i].bytes.size))
            return text_cursor_add_hint(err, UNSEEN[i].hint);
    return error_status(err);
}
