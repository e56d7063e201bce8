/* Borrowed bytes, and questions to ask of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Owns nothing, and need not end in a NUL. */
struct view {
    const char *data;
    size_t size;
};

/* The two arguments of "%.*s", cut to a length that suits a message. */
#define VIEW_ARGS(view) (int)((view).size < 200 ? (view).size : 200), (view).size ? (view).data : ""

static inline struct view view_of(const char *string)
{
    return (struct view){string, strlen(string)};
}

/* What follows the first `count` bytes, of which there must be that many. */
static inline struct view view_after(struct view view, size_t count)
{
    return count ? (struct view){view.data + count, view.size - count} : view;
}

static inline bool view_starts_with(struct view view, struct view prefix)
{
    return view.size >= prefix.size &&
           (!prefix.size || !memcmp(view.data, prefix.data, prefix.size));
}

static inline bool view_equals(struct view a, struct view b)
{
    return a.size == b.size && view_starts_with(a, b);
}

static inline bool view_is(struct view view, const char *string)
{
    return view_equals(view, view_of(string));
}

/* Byte order, as memcmp() gives it; a prefix comes first. */
int view_compare(struct view a, struct view b);

/* These ignore the case of ASCII letters. */
bool view_is_any_case(struct view view, const char *string);
bool view_ends_with_any_case(struct view view, const char *suffix);
bool view_contains_any_case(struct view view, const char *part);

/* Without spaces, tabs, CRs and LFs at either end. */
struct view view_trim(struct view view);

/* Moves the text before the next `separator` from `rest` to `field`. "a," has two fields and ""
 * has one. False once `rest` is used up, which leaves its data NULL. */
bool view_split(struct view *rest, char separator, struct view *field);

/* Whole decimal numbers. False on anything else, or on overflow. Only the signed one takes '-'. */
bool view_to_u64(struct view view, uint64_t *value);
bool view_to_i64(struct view view, int64_t *value);

/* "true" or "false" in any case, since Python's clients send "True"; or "1" or "0". */
bool view_to_bool(struct view view, bool *value);

/* Only `*`, which crosses '.' and '/', and `?`, one character, are special. */
bool view_matches_glob(struct view view, struct view glob);

/* The same, and gives what each of the glob's first `count` stars stood for: as little as it can.
 */
bool view_capture_glob(struct view view, struct view glob, struct view *stars, size_t count);

/* The length of the valid UTF-8 character that starts `view`, or 0. */
size_t view_utf8_length(struct view view);
bool view_is_utf8(struct view view);
