/* Comparing, splitting, parsing and matching borrowed text. */
#include "base/view.h"

#include <strings.h>
#include <unistr.h>

int view_compare(struct view a, struct view b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool view_is_any_case(struct view view, const char *string)
{
    return view.size == strlen(string) &&
           (!view.size || !strncasecmp(view.data, string, view.size));
}

bool view_ends_with_any_case(struct view view, const char *suffix)
{
    size_t size = strlen(suffix);
    return view.size >= size && view_is_any_case(view_after(view, view.size - size), suffix);
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct view view_trim(struct view view)
{
    while (view.size && is_space(view.data[0]))
        view = view_after(view, 1);
    while (view.size && is_space(view.data[view.size - 1]))
        view.size--;
    return view;
}

bool view_split(struct view *rest, char separator, struct view *field)
{
    if (!rest->data)
        return false;
    const char *end = memchr(rest->data, separator, rest->size);
    *field = (struct view){rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? view_after(*rest, field->size + 1) : (struct view){0};
    return true;
}

bool view_to_u64(struct view view, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < view.size; i++) {
        unsigned digit = (unsigned)view.data[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return view.size > 0;
}

bool view_to_i64(struct view view, int64_t *value)
{
    bool negative = view.size && view.data[0] == '-';
    uint64_t magnitude;
    if (!view_to_u64(view_after(view, negative), &magnitude))
        return false;
    return !__builtin_mul_overflow(magnitude, negative ? -1 : 1, value);
}

bool view_to_bool(struct view view, bool *value)
{
    *value = view_is_any_case(view, "true") || view_is(view, "1");
    return *value || view_is_any_case(view, "false") || view_is(view, "0");
}

static size_t character_length(struct view view, size_t at)
{
    size_t length = view_utf8_length(view_after(view, at));
    return length ? length : 1;
}

bool view_matches_glob(struct view view, struct view glob)
{
    return view_capture_glob(view, glob, NULL, 0);
}

bool view_capture_glob(struct view view, struct view glob, struct view *stars, size_t count)
{
    /* Only the latest star ever needs to take more, so the cost is at most the two sizes' product.
     */
    size_t at = 0, glob_at = 0, after_star = 0, star_took_to = 0, seen = 0;
    for (size_t i = 0; i < count; i++)
        stars[i] = (struct view){0};
    while (at < view.size) {
        bool more = glob_at < glob.size;
        if (more && glob.data[glob_at] == '*') {
            after_star = ++glob_at;
            star_took_to = at;
            if (seen++ < count)
                stars[seen - 1].data = view.data + at;
        } else if (more && glob.data[glob_at] == '?') {
            at += character_length(view, at);
            glob_at++;
        } else if (more && glob.data[glob_at] == view.data[at]) {
            at++;
            glob_at++;
        } else if (after_star) {
            star_took_to += character_length(view, star_took_to);
            at = star_took_to;
            if (seen <= count)
                stars[seen - 1].size = (size_t)(view.data + at - stars[seen - 1].data);
            glob_at = after_star;
        } else {
            return false;
        }
    }
    while (glob_at < glob.size && glob.data[glob_at] == '*')
        glob_at++;
    return glob_at == glob.size;
}

size_t view_utf8_length(struct view view)
{
    ucs4_t code;
    int length = view.size ? u8_mbtoucr(&code, (const uint8_t *)view.data, view.size) : 0;
    return length > 0 ? (size_t)length : 0;
}

bool view_is_utf8(struct view view)
{
    return !view.size || !u8_check((const uint8_t *)view.data, view.size);
}

bool view_contains_any_case(struct view view, const char *part)
{
    for (size_t size = strlen(part); view.size >= size; view = view_after(view, 1))
        if (view_is_any_case((struct view){view.data, size}, part))
            return true;
    return false;
}
