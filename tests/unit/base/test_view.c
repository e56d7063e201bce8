#include "base/hash.h"
#include "tests/support/unit.h"

static void views_sort_in_byte_order(void **state)
{
    static const char *const SORTED[] = {"", "B", "a", "a.b", "ab", "\xc3\xa9"};
    for (size_t a = 0; a < COUNT_OF(SORTED); a++)
        for (size_t b = 0; b < COUNT_OF(SORTED); b++) {
            int order = view_compare(view_of(SORTED[a]), view_of(SORTED[b]));
            assert_int_equal((order > 0) - (order < 0), (a > b) - (a < b));
        }
    assert_int_equal(view_compare((struct view){0}, view_of("")), 0);
}

static void case_and_space_can_be_ignored(void **state)
{
    assert_true(view_is_any_case(view_of("Con"), "cON"));
    assert_false(view_is_any_case(view_of("co"), "con"));
    assert_true(view_ends_with_any_case(view_of("a.CON"), ".con"));
    assert_false(view_ends_with_any_case(view_of("con"), ".con"));
    assert_view_is(view_trim(view_of(" \t a b\r\n")), "a b");
    assert_view_is(view_trim(view_of(" \n")), "");
}

static void splitting_keeps_empty_fields(void **state)
{
    static const char *const FIELDS[] = {"", "a", "", "bc", ""};
    struct view rest = view_of(",a,,bc,"), field;
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        assert_true(view_split(&rest, ',', &field));
        assert_view_is(field, FIELDS[i]);
    }
    assert_false(view_split(&rest, ',', &field));
}

static void integers_are_whole_and_in_range(void **state)
{
    static const struct {
        const char *text;
        bool is_unsigned, is_signed;
        uint64_t bits;
    } CASES[] = {
        {"007", true, true, 7},
        {"-7", false, true, (uint64_t)-7},
        {"9223372036854775807", true, true, INT64_MAX},
        {"9223372036854775808", true, false, (uint64_t)1 << 63},
        {"-9223372036854775808", false, true, (uint64_t)1 << 63},
        {"18446744073709551615", true, false, UINT64_MAX},
        {"18446744073709551616"},
        {"-9223372036854775809"},
        {""},
        {"-"},
        {"+1"},
        {"1 "},
        {"1.0"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        uint64_t u;
        int64_t s;
        assert_int_equal(view_to_u64(view_of(CASES[i].text), &u), CASES[i].is_unsigned);
        assert_int_equal(view_to_i64(view_of(CASES[i].text), &s), CASES[i].is_signed);
        assert_true(!CASES[i].is_unsigned || u == CASES[i].bits);
        assert_true(!CASES[i].is_signed || (uint64_t)s == CASES[i].bits);
    }
}

static void globs_have_only_stars_and_question_marks(void **state)
{
    static const struct {
        const char *glob, *text;
        bool matches;
    } CASES[] = {
        {"", "", true},           {"**", "", true},          {"?", "", false},
        {"a*d", "a.b/c.d", true}, {"*ab", "aaab", true},     {"*a*b", "abba", false},
        {"?", "\xc3\xa9", true},  {"??", "\xc3\xa9", false}, {"*??", "\xc3\xa9", false},
        {"[ab]", "a", false},     {"[ab]", "[ab]", true},    {"\\*", "\\x", true},
        {"A", "a", false},        {"a", "ab", false},        {"*x", "*ax", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        if (view_matches_glob(view_of(CASES[i].text), view_of(CASES[i].glob)) != CASES[i].matches)
            fail_msg("\"%s\" against \"%s\"", CASES[i].glob, CASES[i].text);
}

static void only_shortest_form_scalar_values_are_utf8(void **state)
{
    static const char *const VALID[] = {"", "a\xc2\x80", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf"};
    static const char *const INVALID[] = {"\x80",
                                          "\xc1\xbf",
                                          "\xc3",
                                          "\xc3(",
                                          "\xe0\x9f\xbf",
                                          "\xed\xa0\x80",
                                          "\xf4\x90\x80\x80",
                                          "\xf0\x8f\xbf\xbf",
                                          "\xff"};
    for (size_t i = 0; i < COUNT_OF(VALID); i++)
        assert_true(view_is_utf8(view_of(VALID[i])));
    for (size_t i = 0; i < COUNT_OF(INVALID); i++)
        assert_false(view_is_utf8(view_of(INVALID[i])));
}

/* The values for no input are those that xxHash publishes. */
static void hashes_are_xxh3_in_canonical_order(void **state)
{
    char hex[HASH_HEX_SIZE];
    struct hash empty = hash_of(view_of("")), parsed;
    hash_to_hex(empty, hex);
    assert_string_equal(hex, "99aa06d3014798d86001c324468d497f");
    assert_int_equal(hash_64(view_of(""), 0), 0x2D06800538D394C2);
    assert_true(hash_from_hex(view_of("99AA06D3014798D86001C324468D497F"), &parsed));
    assert_true(hash_equals(parsed, empty));
    assert_false(hash_from_hex(view_of("99aa06d3014798d86001c324468d497"), &parsed));
    assert_false(hash_from_hex(view_of("99aa06d3014798d86001c324468d497g"), &parsed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_sort_in_byte_order),
        cmocka_unit_test(case_and_space_can_be_ignored),
        cmocka_unit_test(splitting_keeps_empty_fields),
        cmocka_unit_test(integers_are_whole_and_in_range),
        cmocka_unit_test(globs_have_only_stars_and_question_marks),
        cmocka_unit_test(only_shortest_form_scalar_values_are_utf8),
        cmocka_unit_test(hashes_are_xxh3_in_canonical_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
