/* Looks for the cause of a failure to read text: another kind of file, or an invisible character.
 */
#include "store/frames/text_faults.h"

#include "store/frames/cursor.h"

#define SIGNATURE(bytes)                                                                           \
    {                                                                                              \
        bytes, sizeof(bytes) - 1                                                                   \
    }

static const struct {
    struct view start;
    const char *verdict;
} SIGNATURES[] = {
    {SIGNATURE("\xFF\xFE"), "UTF-32 or faulty UTF-16 text; convert it to UTF-8, as with iconv"},
    {SIGNATURE("version https://git-lfs"), "a git-lfs pointer; fetch its data with git lfs pull"},
    {SIGNATURE("PK\x03\x04"), "a zip archive; unpack it first"},
    {SIGNATURE("\x1F\x8B"), "gzip data inside compressed data; compress it only once"},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "zstd data inside compressed data; compress it only once"},
    {SIGNATURE("BZh"), "compressed with bzip2; use gzip or zstd, or none"},
    {SIGNATURE("\xFD\x37zXZ"), "compressed with xz; use gzip or zstd, or none"},
};

static bool starts_with_any_case(struct view text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && view_is_any_case((struct view){text.data, size}, prefix);
}

/* More than one in a hundred of the first bytes is a control character. */
static bool is_binary(struct view start)
{
    size_t controls = 0, size = start.size < 512 ? start.size : 512;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)start.data[i] < '\t')
            controls++;
    return 100 * controls > size;
}

static const char *judge(struct view start)
{
    struct view text = view_trim(start);
    if (!text.size)
        return start.size ? "empty but for blank lines" : "empty";
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (view_starts_with(start, SIGNATURES[i].start))
            return SIGNATURES[i].verdict;
    if (starts_with_any_case(text, "<!doctype html") || starts_with_any_case(text, "<html"))
        return "an HTML page; download the raw file instead";
    if (is_binary(start))
        return "binary data, not text";
    if (memchr(start.data, '\n', start.size))
        return NULL;
    return "one line with no newlines; curl -d strips them, so upload with --data-binary";
}

enum status text_faults_check_start(struct view start, struct error *err)
{
    const char *verdict = judge(start);
    return verdict ? error_at_line(err, 1, "the file is %s", verdict) : STATUS_OK;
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
        has_line = cursor_take_line(&cursor, &line);
    for (size_t i = 0; line.size && i < COUNT_OF(UNSEEN); i++)
        if (memmem(line.data, line.size, UNSEEN[i].bytes.data, UNSEEN[i].bytes.size))
            return cursor_add_hint(err, UNSEEN[i].hint);
    return error_status(err);
}
