/* Four lines: the size of a body, then Range, If-Range and If-None-Match. */
#include "server/range.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

bool fuzz_one(struct view input, struct arena *arena)
{
    const char *digits = fuzz_line(&input, arena);
    uint64_t size = digits ? strtoull(digits, NULL, 10) : 0;
    struct conditions conditions = {0};
    conditions.range = fuzz_line(&input, arena);
    conditions.if_range = fuzz_line(&input, arena);
    conditions.if_none_match = fuzz_line(&input, arena);
    struct byte_range range = range_choose(&conditions, "tag", size);
    switch (range.kind) {
    case RANGE_WHOLE:
        FUZZ_CHECK(range.start == 0 && range.end == size);
        return true;
    case RANGE_PART:
        FUZZ_CHECK(conditions.range && range.start < range.end && range.end <= size);
        FUZZ_CHECK(!conditions.if_range || strstr(conditions.if_range, "\"tag\""));
        return true;
    case RANGE_NOT_MODIFIED:
        FUZZ_CHECK(conditions.if_none_match && (strstr(conditions.if_none_match, "\"tag\"") ||
                                                strchr(conditions.if_none_match, '*')));
        return true;
    default:
        FUZZ_CHECK(conditions.range);
        return false;
    }
}
