#include "store/json/bulk_json.h"
#include "store/json/raw_json.h"
#include "tests/support/unit.h"

#include <math.h>

static struct raw_json scanned(const char *text)
{
    struct raw_json span;
    struct error err;
    if (raw_json_scan(view_of(text), STATUS_BAD_FILE, &span, &err) != STATUS_OK)
        fail_msg("%s: %s", text, err.message);
    return span;
}

static void the_writer_places_commas_and_escapes(void **state)
{
    struct bytes out = {0};
    struct bulk_json json = {.out = &out};
    bulk_json_object(&json, NULL);
    bulk_json_array(&json, "a");
    bulk_json_object(&json, NULL);
    bulk_json_object_end(&json);
    bulk_json_i64(&json, NULL, -1);
    bulk_json_double(&json, NULL, NAN);
    bulk_json_double(&json, NULL, INFINITY);
    bulk_json_double(&json, NULL, -INFINITY);
    bulk_json_string(&json, NULL, NULL);
    bulk_json_raw(&json, NULL, view_of("[2]"));
    bulk_json_array_end(&json);
    bulk_json_key(&json, (struct view){"k\0", 2});
    bulk_json_bool(&json, NULL, true);
    bulk_json_string(&json, "s", "\"\\\n\xc3\xa9\xe9");
    bulk_json_object_end(&json);
    assert_view_is(bytes_view(&out),
                   "{\"a\":[{},-1,\"NaN\",\"Infinity\",\"-Infinity\",null,[2]],\"k\\u0000\":true,"
                   "\"s\":\"\\\"\\\\\\u000a\xc3\xa9\\u00e9\"}");
    bytes_close(&out);
}

static void invalid_json_is_refused_with_its_byte(void **state)
{
    static const char *const CASES[][2] = {
        {"", "byte 0: expected a value"},
        {"NaN", "byte 0: expected a value"},
        {"[1,]", "byte 3: expected a value"},
        {"[1 2]", "byte 3: expected ',' or ']'"},
        {"{\"a\":1", "byte 6: expected ',' or '}'"},
        {"{\"a\" 1}", "byte 5: expected ':'"},
        {"{'a':1}", "byte 1: expected a string"},
        {"01", "byte 1: text follows"},
        {"1.", "byte 2: expected a digit"},
        {"-e", "byte 1: expected a digit"},
        {"\"a", "not closed"},
        {"\"\t\"", "control character"},
        {"\"\\x\"", "unknown escape"},
        {"\"\\u12\"", "four hex digits"},
        {"\"\\ud800\"", "surrogate"},
        {"\"\\udc00\\ud800\"", "surrogate"},
        {"\"\xff\"", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct raw_json span;
        struct error err;
        assert_int_equal(raw_json_scan(view_of(CASES[i][0]), STATUS_BAD_FILE, &span, &err),
                         STATUS_BAD_FILE);
        assert_contains(err.message, CASES[i][1]);
    }
}

static void nesting_stops_at_64(void **state)
{
    char text[130];
    struct raw_json span;
    struct error err;
    memset(text, '[', 65);
    memset(text + 65, ']', 65);
    assert_int_equal(raw_json_scan((struct view){text + 1, 128}, STATUS_BAD_FILE, &span, &err), 0);
    assert_int_equal(raw_json_scan((struct view){text, 130}, STATUS_BAD_FILE, &span, &err),
                     STATUS_BAD_FILE);
}

static void members_and_items_are_walked_in_order(void **state)
{
    static const enum raw_json_kind KINDS[] = {RAW_JSON_NULL, RAW_JSON_ARRAY, RAW_JSON_STRING,
                                               RAW_JSON_OBJECT};
    struct view rest = scanned(" { \"\\u0061\" : [null, [ ] ,\"]\",{ }] , \"b\":false } ").text;
    struct raw_json key, value, item;
    bool truth = true;
    assert_true(raw_json_next_member(&rest, &key, &value));
    assert_true(raw_json_is(key, "a") && !raw_json_is(key, "ab") && !raw_json_is(key, ""));
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        assert_true(raw_json_next_item(&value.text, &item));
        assert_int_equal(item.kind, KINDS[i]);
    }
    assert_false(raw_json_next_item(&value.text, &item));
    assert_false(raw_json_next_member(&item.text, &key, &value));
    assert_true(raw_json_next_member(&rest, &key, &value));
    assert_true(raw_json_bool(value, &truth) && !truth);
    assert_false(raw_json_next_member(&rest, &key, &value));
}

static void values_are_read_only_as_their_own_kind(void **state)
{
    struct arena arena = {0};
    struct view string;
    uint64_t whole;
    double real;
    assert_true(raw_json_u64(scanned("18446744073709551615"), &whole) && whole == UINT64_MAX);
    assert_false(raw_json_u64(scanned("1.0"), &whole));
    assert_false(raw_json_u64(scanned("\"1\""), &whole));
    assert_true(raw_json_double(scanned("-2.5e1"), &real) && real == -25);
    assert_true(
        raw_json_string(scanned("\"\\n\\/\\u00e9\\u20ac\\ud83d\\ude00\""), &arena, &string));
    assert_view_is(string, "\n/\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80");
    assert_false(raw_json_string(scanned("[7]"), &arena, &string));
    arena_close(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_places_commas_and_escapes),
        cmocka_unit_test(invalid_json_is_refused_with_its_byte),
        cmocka_unit_test(nesting_stops_at_64),
        cmocka_unit_test(members_and_items_are_walked_in_order),
        cmocka_unit_test(values_are_read_only_as_their_own_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
