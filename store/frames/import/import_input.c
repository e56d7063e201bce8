/* An import's input: lines and the numbers in them, its end, and the files around it. */
#include "store/frames/import/import.h"

#include "base/file.h"
#include "store/files/signatures.h"
#include "store/frames/text/rows.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct view import_text_start(struct view start)
{
    if (view_starts_with(start, view_of(BYTE_ORDER_MARK)))
        start = view_after(start, strlen(BYTE_ORDER_MARK));
    return view_trim(start);
}

static enum status read_more(struct import *import, struct error *err)
{
    struct bytes *window = &import->window;
    bytes_drop_first(window, window->size - import->rest.size);
    TRY(text_stream_read(import->stream, IMPORT_BLOCK_BYTES, &import->block, err));
    bytes_put_view(window, bytes_view(&import->block));
    char *padding = bytes_reserve(window, IMPORT_PADDING);
    if (!padding)
        return error_no_memory(err);
    memset(padding, 0, IMPORT_PADDING);
    import->rest = bytes_view(window);
    return STATUS_OK;
}

enum status import_line(struct import *import, struct view *line, struct error *err)
{
    const char *end;
    while (!(end = import->rest.size ? memchr(import->rest.data, '\n', import->rest.size) : NULL)) {
        if (import->rest.size > IMPORT_MAX_LINE)
            return error_at_line(err, import->line + 1, "a line may have at most %d MiB",
                                 IMPORT_MAX_LINE >> 20);
        TRY(read_more(import, err));
        if (!import->block.size)
            break;
    }
    *line = (struct view){0};
    if (!import->rest.size)
        return STATUS_OK;
    struct view whole = {import->rest.data,
                         end ? (size_t)(end + 1 - import->rest.data) : import->rest.size};
    import->rest = view_after(import->rest, whole.size);
    import->unterminated = !end;
    *line = import->line++ ? view_trim(whole) : import_text_start(whole);
    return STATUS_OK;
}

/* Digits below 2^53 and a small power of ten are both exact, so their quotient is rightly rounded.
 */
static double to_double(int64_t digits, const union decimal_form *form)
{
    static const double TENS[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    size_t decimals = (size_t)(form->decimals - form->exponent);
    double value;
    if (decimals < COUNT_OF(TENS) && digits && !form->high && digits > -(INT64_C(1) << 53) &&
        digits < INT64_C(1) << 53)
        return (double)digits / TENS[decimals];
    decimal_to_doubles(&digits, 1, form, &value, 1);
    return value;
}

bool import_take_real(struct view *text, double *value)
{
    union decimal_form form = {0};
    int64_t digits;
    size_t blanks = 0;
    while (blanks < text->size && is_blank(text->data[blanks]))
        blanks++;
    struct view rest = *text = view_after(*text, blanks);
    if (!rest.size)
        return false;
    const char *end = decimal_parse(rest.data, &digits, &form);
    struct view token = {rest.data, end ? (size_t)(end - rest.data) : 0};
    if (end && token.size <= rest.size) {
        *value = to_double(digits, &form);
    } else {
        token.size = 0;
        while (token.size < rest.size && (isalnum((unsigned char)token.data[token.size]) ||
                                          memchr("+-.", token.data[token.size], 3)))
            token.size++;
        if (!token.size || !decimal_read_any(token, value))
            return false;
    }
    *text = view_after(rest, token.size);
    return true;
}

static const char *skip_digits(const char *at, const char *limit)
{
    uint64_t chunk, others;
    for (;; at += sizeof chunk) {
        memcpy(&chunk, at, sizeof chunk);
        chunk ^= 0x3030303030303030;
        others = ((chunk + 0x7676767676767676) | chunk) & 0x8080808080808080;
        if (others || at >= limit)
            return at + (others ? __builtin_ctzll(others) / 8 : 0);
    }
}

bool import_take_text(struct view *text, struct number_room *room, struct view *number)
{
    enum { LONGEST = 24 };
    double value;
    size_t blanks = 0;
    while (blanks < text->size && is_blank(text->data[blanks]))
        blanks++;
    struct view rest = view_after(*text, blanks);
    if (!rest.size)
        return false;
    const char *start = rest.data + (rest.data[0] == '-');
    const char *point = skip_digits(start, start);
    if (point > start && *point == '.') {
        const char *end = skip_digits(point + 1, rest.data + LONGEST);
        *number = (struct view){rest.data, (size_t)(end - rest.data)};
        /* An exponent starts with D or E in either case. */
        if (end > point + 1 && number->size < LONGEST && number->size <= rest.size &&
            (*end | 0x21) != 'e') {
            *text = view_after(rest, number->size);
            return true;
        }
    }
    if (!import_take_real(text, &value))
        return false;
    number_spell(&value, 1, room, number);
    return true;
}

enum status import_cut(struct import *import, uint64_t line, const char *what, struct error *err)
{
    import->was_cut = true;
    if (import->request->allow_partial_tail && import->frames) {
        warnings_add(import->warnings,
                     "the file ends inside %s; the %" PRIu64 " whole frames before that are kept",
                     what, import->frames);
        return STATUS_OK;
    }
    error_format(err, STATUS_BAD_FILE, line, "the file ends inside %s; was it cut short? %s", what,
                 import->frames ? "allow_partial_tail keeps the whole frames before that"
                                : "It has no whole frame");
    return error_status(err);
}

bool import_real_path(const struct import *import, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", import->request->fd);
    return realpath(link, path);
}

int import_open_beside(struct view stem, const char *suffix)
{
    char path[PATH_MAX];
    struct stat info;
    if (snprintf(path, sizeof path, "%.*s%s", (int)stem.size, stem.data, suffix) >= PATH_MAX)
        return -1;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, &info) || !S_ISREG(info.st_mode))) {
        file_close(&fd);
        errno = EINVAL;
    }
    return fd;
}

enum status import_create_scratch(const struct import *import, char path[PATH_MAX], int *fd,
                                  struct error *err)
{
    snprintf(path, PATH_MAX, "%s/import-XXXXXX", import->request->scratch);
    *fd = mkostemp(path, O_CLOEXEC);
    return *fd < 0 ? error_errno(err, errno, "cannot create a temporary file") : STATUS_OK;
}
