/* Decodes and encodes the percent escapes of URLs. */
#include "server/escape.h"

#include "base/hash.h"

enum status escape_decode(struct view *text, enum url_part part, struct arena *arena,
                          struct error *err)
{
    const char *in = text->data;
    char *out = arena_alloc(arena, text->size + 1);
    size_t size = 0;
    if (!out)
        return error_no_memory(err);
    for (size_t at = 0; at < text->size; at++) {
        if (in[at] != '%') {
            out[size++] = (char)(in[at] == '+' && part == URL_QUERY ? ' ' : in[at]);
            continue;
        }
        int high = at + 2 < text->size ? hex_digit_value(in[at + 1]) : -1;
        int low = high < 0 ? -1 : hex_digit_value(in[at + 2]);
        if (low < 0)
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"%.*s\" in the URL has a %% without two hex digits after it; write "
                             "a percent sign as %%25",
                             VIEW_ARGS(*text));
        out[size++] = (char)(high << 4 | low);
        at += 2;
    }
    out[size] = '\0';
    *text = (struct view){out, size};
    return STATUS_OK;
}

static bool is_unreserved(unsigned char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' ||
           c == '.' || c == '_' || c == '~';
}

void escape_encode(struct view text, struct bytes *out)
{
    static const char DIGITS[] = "0123456789ABCDEF";
    char *start = bytes_reserve(out, 3 * text.size), *end = start;
    if (!start)
        return;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (is_unreserved(c)) {
            *end++ = (char)c;
            continue;
        }
        *end++ = '%';
        *end++ = DIGITS[c >> 4];
        *end++ = DIGITS[c & 15];
    }
    out->size += (size_t)(end - start);
}
