#include "server/range.h"
#include "tests/support/unit.h"

static void conditions_choose_what_is_sent(void **state)
{
    static const struct {
        struct conditions conditions;
        uint64_t size;
        struct byte_range expected;
    } CASES[] = {
        {{NULL}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=0-0"}, 100, {RANGE_PART, 0, 1}},
        {{"BYTES=10-19 "}, 100, {RANGE_PART, 10, 20}},
        {{"bytes=99-"}, 100, {RANGE_PART, 99, 100}},
        {{"bytes=90-100"}, 100, {RANGE_PART, 90, 100}},
        {{"bytes=1-99999999999999999999999"}, 100, {RANGE_PART, 1, 100}},
        {{"bytes=-10"}, 100, {RANGE_PART, 90, 100}},
        {{"bytes=-1000"}, 100, {RANGE_PART, 0, 100}},
        {{"bytes=5000000000-"}, 6000000000, {RANGE_PART, 5000000000, 6000000000}},
        {{"bytes=100-"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=99999999999999999999999-"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=-0"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=0-"}, 0, {RANGE_UNSATISFIABLE}},
        {{"bytes=5-4"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=-"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes="}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=5"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=1-2-3"}, 100, {RANGE_UNSATISFIABLE}},
        {{"bytes=0-1,5-6"}, 100, {RANGE_WHOLE, 0, 100}},
        {{"rows=0-1"}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=1-1", "\"tag\""}, 100, {RANGE_PART, 1, 2}},
        {{"bytes=1-1", "\"old\""}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=500-", "\"old\""}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=1-1", "W/\"tag\""}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=1-1", "Mon, 01 Jan 2024 00:00:00 GMT"}, 100, {RANGE_WHOLE, 0, 100}},
        {{"bytes=1-1", NULL, "\"tag\""}, 100, {RANGE_NOT_MODIFIED}},
        {{NULL, NULL, "\"old\" , W/\"tag\""}, 100, {RANGE_NOT_MODIFIED}},
        {{NULL, NULL, "*"}, 100, {RANGE_NOT_MODIFIED}},
        {{NULL, NULL, "\"tags\", tag, \""}, 100, {RANGE_WHOLE, 0, 100}},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct byte_range range = range_choose(&CASES[i].conditions, "tag", CASES[i].size);
        struct byte_range expected = CASES[i].expected;
        if (range.kind != expected.kind || range.start != expected.start ||
            range.end != expected.end)
            fail_msg("row %zu gave kind %d, %zu to %zu", i, range.kind, range.start, range.end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(conditions_choose_what_is_sent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
