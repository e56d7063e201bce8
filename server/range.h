/* Conditional and partial requests, as RFC 9110 has them. */
#pragma once

#include "base/view.h"

/* The request's headers; NULL for one that is absent. */
struct conditions {
    const char *range;
    const char *if_range;
    const char *if_none_match;
    const char *if_match;
};

/* If-Match takes only strong tags, and If-None-Match weak ones too. */
enum tag_comparison { TAGS_STRONG, TAGS_WEAK };

/* Whether the value of such a header lists this tag, which is strong and unquoted. */
bool range_lists_tag(const char *header, const char *etag, enum tag_comparison comparison);

struct byte_range {
    enum { RANGE_WHOLE, RANGE_PART, RANGE_NOT_MODIFIED, RANGE_UNSATISFIABLE } kind;
    uint64_t start, end; /* the bytes to send; `end` is past the last */
};

/* What to send of a body with this strong, unquoted tag. Several ranges at once, or a unit other
 * than bytes, get the whole body. A malformed range of bytes is unsatisfiable. */
struct byte_range range_choose(const struct conditions *conditions, const char *etag,
                               uint64_t size);
