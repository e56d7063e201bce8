#include "base/document.h"
#include "tests/support/unit.h"

#include <math.h>

static void assert_written_as(json_t *value, const char *expected)
{
    struct bytes out = {0};
    document_put(&out, value);
    assert_false(out.failed);
    assert_view_is(bytes_view(&out), expected);
    bytes_close(&out);
}

static void any_bytes_become_a_string(void **state)
{
    assert_written_as(document_string((struct view){"a\0\"\xc3\xa9\xe9", 6}),
                      "\"a\\u0000\\\"\xc3\xa9\xc3\xa9\"");
    assert_written_as(document_string((struct view){0}), "\"\"");
    assert_written_as(document_text(NULL), "null");
}

static void a_users_bytes_never_pass_for_verbatim_text(void **state)
{
    assert_written_as(document_text("\xff[1]"), "\"\xc3\xbf[1]\"");
}

static void numbers_are_exact_and_short(void **state)
{
    assert_written_as(json_pack("[o,o,o,o,o,o,o]", document_u64(INT64_MAX),
                                document_u64(UINT64_MAX), document_real(0.1), document_real(2),
                                document_real(NAN), document_real(INFINITY),
                                document_real(-INFINITY)),
                      "[9223372036854775807,18446744073709551615,0.1,2.0,\"NaN\",\"Infinity\","
                      "\"-Infinity\"]");
}

static void verbatim_text_and_the_order_of_members_are_kept(void **state)
{
    json_t *inner = json_pack("{s:o}", "v", document_verbatim(view_of("{\"k\\u0000\": 1.50}")));
    json_t *object = document_set(json_pack("{s:s}", "z", "["), "y", inner);
    assert_written_as(document_join(object, json_pack("{s:[]}", "a")),
                      "{\"z\":\"[\",\"y\":{\"v\":{\"k\\u0000\": 1.50}},\"a\":[]}");
}

static void a_list_is_written_an_item_at_a_time(void **state)
{
    struct bytes out = {0};
    document_begin_list(&out, json_pack("{s:i}", "a", 1), "items");
    document_put_item(&out, json_array());
    document_put_item(&out, json_object());
    document_end_list(&out, json_pack("{s:n}", "b"));
    document_begin_list(&out, json_object(), "none");
    document_end_list(&out, json_object());
    assert_view_is(bytes_view(&out), "{\"a\":1,\"items\":[[],{}],\"b\":null}{\"none\":[]}");
    bytes_close(&out);
}

static void a_missing_part_fails_the_whole_document(void **state)
{
    json_t *const documents[] = {
        document_append(json_array(), NULL),
        document_append(NULL, json_object()),
        document_set(json_object(), "a", NULL),
        document_set(NULL, "a", json_object()),
        document_join(json_object(), NULL),
        document_join(NULL, json_object()),
        json_pack("{s:o, s:o}", "a", NULL, "b", json_object()),
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        struct bytes out = {0};
        document_put(&out, documents[i]);
        assert_true(out.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_become_a_string),
        cmocka_unit_test(a_users_bytes_never_pass_for_verbatim_text),
        cmocka_unit_test(numbers_are_exact_and_short),
        cmocka_unit_test(verbatim_text_and_the_order_of_members_are_kept),
        cmocka_unit_test(a_list_is_written_an_item_at_a_time),
        cmocka_unit_test(a_missing_part_fails_the_whole_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
