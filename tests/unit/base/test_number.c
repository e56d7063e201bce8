#include "base/hash.h"
#include "base/number.h"
#include "base/number_spell.h"
#include "tests/support/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void numbers_are_written_short(void **state)
{
    static const struct {
        double value;
        const char *text;
    } CASES[] = {
        {0, "0.0"},
        {-0.0, "-0.0"},
        {100, "100.0"},
        {-12.345678, "-12.345678"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e-5, "0.00001"},
        {1.2345678901234568e-5, "0.000012345678901234568"},
        {9.999999999999998, "9.999999999999998"},
        {0x1p-16, "0.0000152587890625"},
        {1e-7, "1e-07"},
        {1e14, "100000000000000.0"},
        {1e22, "1e+22"},
    };
    struct bytes out = {0};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        number_put_double(&out, CASES[i].value);
        assert_view_is(bytes_view(&out), CASES[i].text);
        bytes_clear(&out);
    }
    number_put_u64(&out, UINT64_MAX);
    number_put_i64(&out, INT64_MIN);
    number_put_i64(&out, 0);
    assert_view_is(bytes_view(&out), "18446744073709551615-92233720368547758080");
    bytes_close(&out);
}

static void assert_reads_as(const char *text, double expected)
{
    double by_libc = strtod(text, NULL), ours = NAN;
    if (!number_parse_double(view_of(text), &ours) || ours != expected || by_libc != expected ||
        !signbit(ours) != !signbit(expected))
        fail_msg("%s was read as %a, not %a", text, ours, expected);
}

static void assert_round_trip(double value, struct bytes *out)
{
    bytes_clear(out);
    number_put_double(out, value);
    bytes_put_char(out, '\0');
    assert_reads_as(out->data, value);
}

static void random_numbers_agree_with_libc(void **state)
{
    struct bytes out = {0};
    for (uint64_t seed = 0; seed < 30000; seed++) {
        uint64_t bits = hash_64(view_of(""), seed);
        char text[64];
        double value;
        memcpy(&value, &bits, sizeof value);
        if (isfinite(value))
            assert_round_trip(value, &out);
        snprintf(text, sizeof text, "%.*f", (int)(seed % 18),
                 ldexp((double)(int64_t)bits, -(int)(seed % 83)));
        assert_reads_as(text, strtod(text, NULL));
        assert_round_trip(strtod(text, NULL), &out);
    }
    bytes_close(&out);
}

/* The digits of a number, without its sign, point, exponent and the zeros at either end. */
static const char *significant(char *text)
{
    char *end = text;
    for (const char *at = text; *at && *at != 'e'; at++)
        if (*at > '0' || (*at == '0' && end > text))
            *end++ = *at;
    while (end[-1] == '0')
        end--;
    *end = '\0';
    return text;
}

static void assert_is_shortest(double value, struct bytes *out)
{
    char text[32];
    for (int digits = 15; snprintf(text, sizeof text, "%.*g", digits, value), digits < 17; digits++)
        if (strtod(text, NULL) == value)
            break;
    assert_round_trip(value, out);
    const double values[] = {value, 0, NAN, value, value}; /* the last is past the vectors */
    struct number_room rooms[COUNT_OF(values)];
    struct view texts[COUNT_OF(values)];
    number_spell(values, COUNT_OF(values), rooms, texts);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_view_is(texts[i], i == 1 ? "0.0" : i == 2 ? "nan" : out->data);
    assert_string_equal(significant(out->data), significant(text));
}

static void numbers_of_each_usual_size_have_the_fewest_digits(void **state)
{
    struct bytes out = {0};
    for (int exponent = -18; exponent < 49; exponent++) {
        double ten = pow(10, floor(exponent / 3.0));
        for (int step = -2; step < 3; step++) {
            assert_is_shortest(ldexp(1 + step * 0x1p-53, exponent), &out);
            assert_is_shortest(ten * (1 + step * 0x1p-53), &out);
        }
        for (uint64_t seed = 0; seed < 300; seed++) {
            uint64_t bits = hash_64(view_of(""), seed) >> 11 >> seed % 3 * 20 << seed % 3 * 20;
            assert_is_shortest(-ldexp((double)(bits | (uint64_t)1 << 52), exponent - 52), &out);
        }
    }
    bytes_close(&out);
}

static void only_finite_decimals_are_read(void **state)
{
    static const char *const REFUSED[] = {"",   ".",   "-",   "e5",   "1e",    "1e+", "1.2.3", " 1",
                                          "1 ", "nan", "inf", "0x10", "1e999", "--1", "1d3"};
    double ignored;
    assert_reads_as("+.5", 0.5);
    assert_reads_as("5.", 5);
    assert_reads_as("-1E+3", -1000);
    assert_reads_as("1e-999", 0);
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++)
        assert_false(number_parse_double(view_of(REFUSED[i]), &ignored));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_short),
        cmocka_unit_test(random_numbers_agree_with_libc),
        cmocka_unit_test(numbers_of_each_usual_size_have_the_fewest_digits),
        cmocka_unit_test(only_finite_decimals_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
