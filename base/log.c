/* Escapes and writes the lines of a log. */
#include "base/log.h"

#include <stdarg.h>

enum { LINE_BYTES = 8192 };

/* `character` is valid UTF-8, in which U+0080 to U+009F are controls too. */
static bool is_control(const unsigned char *character)
{
    return character[0] < 0x20 || character[0] == 0x7F ||
           (character[0] == 0xC2 && character[1] < 0xA0);
}

void log_escape(struct view text, struct bytes *out)
{
    while (text.size) {
        const unsigned char *first = (const unsigned char *)text.data;
        size_t length = view_utf8_length(text);
        if (length && !is_control(first)) {
            bytes_put(out, first, length);
        } else {
            bytes_printf(out, "\\x%02X", *first);
            length = 1;
        }
        text = view_after(text, length);
    }
}

void log_line(FILE *log, const char *format, ...)
{
    char text[LINE_BYTES];
    struct bytes line = {0};
    va_list args;
    if (!log)
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    log_escape(view_of(text), &line);
    bytes_put_char(&line, '\n');
    if (!line.failed)
        fwrite(line.data, 1, line.size, log);
    fflush(log);
    bytes_close(&line);
}
