/* Compares entity tags, and reads a Range header. */
#include "server/range.h"

#include <strings.h>

static bool is_quoted(struct view tag, const char *etag)
{
    return tag.size >= 2 && tag.data[0] == '"' && tag.data[tag.size - 1] == '"' &&
           view_is((struct view){tag.data + 1, tag.size - 2}, etag);
}

bool range_lists_tag(const char *header, const char *etag, enum tag_comparison comparison)
{
    for (struct view rest = view_of(header), tag; view_split(&rest, ',', &tag);) {
        tag = view_trim(tag);
        if (comparison == TAGS_WEAK && view_starts_with(tag, view_of("W/")))
            tag = view_after(tag, 2);
        if (view_is(tag, "*") || is_quoted(tag, etag))
            return true;
    }
    return false;
}

/* A number too large for 64 bits is still a valid position: past the end of anything. */
static bool parse_position(struct view text, uint64_t *position)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
    if (!view_to_u64(text, position))
        *position = UINT64_MAX;
    return text.size > 0;
}

static struct byte_range parse_range(struct view text, uint64_t size)
{
    const struct byte_range unsatisfiable = {RANGE_UNSATISFIABLE};
    struct view before, after = text;
    uint64_t first, last = UINT64_MAX;
    view_split(&after, '-', &before);
    if (!after.data || (after.size && !parse_position(after, &last)))
        return unsatisfiable;
    if (!before.size && after.size) {
        first = last < size ? size - last : 0;
        last = UINT64_MAX;
    } else if (!parse_position(before, &first)) {
        return unsatisfiable;
    }
    if (first >= size || last < first)
        return unsatisfiable;
    return (struct byte_range){RANGE_PART, first, last < size ? last + 1 : size};
}

struct byte_range range_choose(const struct conditions *conditions, const char *etag, uint64_t size)
{
    static const char UNIT[] = "bytes=";
    const char *range = conditions->range;
    if (conditions->if_none_match && range_lists_tag(conditions->if_none_match, etag, TAGS_WEAK))
        return (struct byte_range){RANGE_NOT_MODIFIED};
    if (!range || strncasecmp(range, UNIT, strlen(UNIT)) || strchr(range, ',') ||
        (conditions->if_range && !is_quoted(view_trim(view_of(conditions->if_range)), etag)))
        return (struct byte_range){RANGE_WHOLE, 0, size};
    return parse_range(view_trim(view_of(range + strlen(UNIT))), size);
}
