#include "tests/unit/store/frames/round_trip.h"

#include "store/frames/codec/bitpack.h"
#include "store/frames/codec/row_table_pack.h"
#include "store/frames/text/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const struct row_field FIELDS[] = {
    {ROW_FIELD_WORD, "the species"},   {ROW_FIELD_REAL, "x"},          {ROW_FIELD_REAL, "y"},
    {ROW_FIELD_INTEGER, "the charge"}, {ROW_FIELD_UNSIGNED, "the id"},
};
static const struct row_shape MIXED = {FIELDS, 5, 4, "atom"}, NUMBERS = {FIELDS + 1, 4, 3, "atom"};
static const struct row_shape ONE_REAL = {FIELDS + 1, 1, 1, "number"};

struct packed {
    enum status status;
    struct error err;
    struct bytes lists;
    struct row_table table; /* as unpacked from the lists */
    struct row_table_dictionaries dictionaries;
    struct arena arena;
};

/* Text that parses must print as itself once it has been packed and unpacked. */
static void pack(struct packed *packed, struct view text, size_t rows,
                 const struct row_shape *shape, bool portable)
{
    char *padded = arena_array(&packed->arena, text.size + ROWS_PADDING, 1);
    struct rows_request request = {.text = {memcpy(padded, text.data, text.size), text.size},
                                   .first_line = 1,
                                   .count = rows,
                                   .shape = shape,
                                   .words = &packed->dictionaries.words,
                                   .arena = &packed->arena,
                                   .portable = portable};
    struct row_table parsed;
    bool cut;
    packed->status = rows_parse(&request, &parsed, &cut, &packed->err);
    if (packed->status != STATUS_OK)
        return;
    assert_int_equal(row_table_pack(&parsed, NULL, &packed->dictionaries, &packed->arena,
                                    &packed->lists, &packed->err),
                     STATUS_OK);
    assert_non_null(bytes_reserve(&packed->lists, BITPACK_PADDING));
    struct row_table_source source = {
        {bytes_view(&packed->lists)}, &packed->dictionaries, &packed->arena, SIZE_MAX};
    assert_int_equal(row_table_unpack(&source, NULL, &packed->table, &packed->err), STATUS_OK);
    struct bytes printed = {0};
    assert_true(row_table_print(&packed->table, text.size, &printed));
    assert_int_equal(printed.size, parsed.text_bytes);
    assert_memory_equal(printed.data, text.data, printed.size);
    bytes_close(&printed);
}

static void packed_close(struct packed *packed)
{
    bytes_close(&packed->lists);
    dictionary_close(&packed->dictionaries.words);
    dictionary_close(&packed->dictionaries.layouts);
    arena_close(&packed->arena);
}

static double random_real(uint64_t *seed, int low_power, int high_power)
{
    int power = low_power + (int)(next_random(seed) % (uint64_t)(high_power - low_power + 1));
    return ldexp((double)(int64_t)next_random(seed), power - 63);
}

static void assert_lines_read_as_strtod_does(struct bytes *text, size_t rows)
{
    struct packed packed = {0};
    pack(&packed, bytes_view(text), rows, &ONE_REAL, false);
    assert_int_equal(packed.status, STATUS_OK);
    double *values = arena_array(&packed.arena, rows, sizeof *values);
    row_table_reals(&packed.table, 0, 1, 1, values);
    bytes_put_char(text, '\0');
    char *at = text->data;
    for (size_t row = 0; row < rows; row++) {
        double expected = strtod(at, &at);
        if (values[row] != expected || signbit(values[row]) != signbit(expected))
            fail_msg("%.17g was read as %.17g", expected, values[row]);
    }
    packed_close(&packed);
    bytes_close(text);
}

static void printed_numbers_round_as_strtod_does(void **state)
{
    static const struct {
        const char *format;
        int low_power, high_power;
    } CASES[] = {
        {"%12.6f\n", -24, 12}, {"%22.17f\n", -8, 6},     {"%22.17f\n", 4, 30}, {"%20.15f\n", -4, 8},
        {"%.17g\n", -40, 70},  {"%+.8E\n", -1000, 1000}, {"%.25f\n", -30, 4},  {"%.16e\n", -60, 60},
        {"%#.0f\n", 0, 140},   {"%015.4f\n", 0, 20},
    };
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        enum { ROWS = 20000 };
        struct bytes text = {0};
        for (size_t row = 0; row < ROWS; row++)
            bytes_printf(&text, CASES[i].format,
                         random_real(&seed, CASES[i].low_power, CASES[i].high_power));
        assert_lines_read_as_strtod_does(&text, ROWS);
    }
}

static void ties_and_extremes_round_as_strtod_does(void **state)
{
    static const char *const TOKENS[] = {
        "122.97038800000000265",
        "-250.00000000000000000",
        "9223372036854775808",
        "-9223372036854775808",
        "18446744073709551616",
        "-0.0",
        "-0e-00",
        "5e-324",
        "1.7976931348623157e308",
        "+.5e0001",
    };
    struct bytes text = {0};
    size_t rows = 0;
    for (; rows < COUNT_OF(TOKENS); rows++)
        bytes_printf(&text, "%s\n", TOKENS[rows]);
    /* Doubles from 2^52 on are whole numbers, so these lie on and beside the ties. */
    for (uint64_t seed = 2; rows < 30000; rows++)
        bytes_printf(&text, "%" PRIu64 ".%d\n", UINT64_C(1) << 52 | next_random(&seed) >> 12,
                     499 + (int)(rows % 3));
    assert_lines_read_as_strtod_does(&text, rows);
}

static void write_rows(struct bytes *text, size_t rows, const char *species, const char *numbers,
                       uint64_t *seed)
{
    for (size_t row = 0; row < rows; row++) {
        bytes_printf(text, species, row < rows / 2 ? "Si" : "O");
        double x = random_real(seed, -2, 7), y = random_real(seed, -2, 4);
        bytes_printf(text, numbers, x, y, (int)(next_random(seed) % 21) - 10, (int)row);
    }
}

static const char *const LAYOUTS[] = {
    "%11.6f %11.6f %3d %4d\n",   "%22.17f %22.17f %3d %4d\n", "%9.4f%8.3f%4d%3d\r\n",
    "%18.8f %30.8f %3d %.0d \n", "%.3f %.3f %d %d\n",         "%6.0f %#6.0f %4d %02d\n",
    "\t%.12g\t%.12g\t%d\t%d\n",  "%14.6e %14.6e %+3d %d\n",   "%21.15f %21.16f %3d %4d\n",
    "%.8f %.8f %d %d\n",         " %16.8f %16.8f %8d %8d\n",  "%.3g  %.4g %d %d\n",
    "%.9g %.9g %d %d\r\n",       "%.17g %.18g %d %d\n",
};

static void columns_of_any_kind_and_layout_pack_smaller_than_their_text(void **state)
{
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        struct bytes text = {0};
        struct packed packed = {0};
        write_rows(&text, 99, "%-2s ", LAYOUTS[i], &seed);
        pack(&packed, bytes_view(&text), 99, &MIXED, false);
        if (packed.status != STATUS_OK)
            fail_msg("%s", packed.err.message);
        assert_true(2 * packed.lists.size < text.size);
        packed_close(&packed);
        bytes_close(&text);
    }
}

static void vector_and_portable_parsers_agree_on_mutated_rows(void **state)
{
    static const char BYTES[] = "  00--19.+e\t\n\x80x";
    enum { ROWS = 24, ROUNDS = 20000 };
    uint64_t seed = 4;
    size_t accepted = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct bytes text = {0};
        struct packed fast = {0}, plain = {0};
        bool has_species = next_random(&seed) % 2;
        write_rows(&text, ROWS, has_species ? "%-2s " : "", LAYOUTS[round % COUNT_OF(LAYOUTS)],
                   &seed);
        for (uint64_t left = next_random(&seed) % 3; left; left--) {
            size_t at = next_random(&seed) % text.size;
            text.data[at] = BYTES[next_random(&seed) % strlen(BYTES)];
        }
        pack(&fast, bytes_view(&text), ROWS, has_species ? &MIXED : &NUMBERS, false);
        pack(&plain, bytes_view(&text), ROWS, has_species ? &MIXED : &NUMBERS, true);
        assert_string_equal(fast.err.message, plain.err.message);
        assert_true(view_equals(bytes_view(&fast.lists), bytes_view(&plain.lists)));
        accepted += fast.status == STATUS_OK;
        packed_close(&fast);
        packed_close(&plain);
        bytes_close(&text);
    }
    assert_in_range(accepted, ROUNDS / 3, ROUNDS * 9 / 10);
}

/* As Python prints round(x, 4), with an exponent now and then. */
static void write_trimmed(struct bytes *text, uint64_t *seed)
{
    bytes_printf(text, next_random(seed) % 200 ? " %.4f" : " %.0e", random_real(seed, -6, 5));
    while (text->data[text->size - 1] == '0' && text->data[text->size - 2] != '.')
        text->size--;
}

static void trimmed_numbers_share_one_form_in_both_parsers(void **state)
{
    static const char BYTES[] = "  000-1.e\n";
    uint64_t seed = 6;
    size_t trimmed = 0, rounds = 4000;
    for (size_t round = 0; round < rounds; round++) {
        struct bytes text = {0};
        struct packed fast = {0}, plain = {0};
        size_t rows = 100 + round % 100;
        for (size_t row = 0; row < rows; row++) {
            bytes_put_text(&text, next_random(&seed) % 2 ? "H" : "Cl");
            write_trimmed(&text, &seed);
            write_trimmed(&text, &seed);
            bytes_printf(&text, " %d %zu\n", (int)(next_random(&seed) % 21) - 10, row);
        }
        if (round % 4)
            text.data[text.size - 1 - next_random(&seed) % 200] =
                BYTES[next_random(&seed) % strlen(BYTES)];
        pack(&fast, bytes_view(&text), rows, &MIXED, false);
        pack(&plain, bytes_view(&text), rows, &MIXED, true);
        assert_string_equal(fast.err.message, plain.err.message);
        assert_true(view_equals(bytes_view(&fast.lists), bytes_view(&plain.lists)));
        const struct row_table_column *x = fast.table.columns ? &fast.table.columns[1] : NULL;
        trimmed += x && !x->forms && x->form.style & STYLE_TRIMMED;
        packed_close(&fast);
        packed_close(&plain);
        bytes_close(&text);
    }
    assert_in_range(trimmed, rounds / 5, rounds);
}

static void lanes_of_every_width_and_length_come_back(void **state)
{
    enum { MOST = 70 };
    uint64_t seed = 5;
    for (size_t round = 0; round < 64 * MOST; round++) {
        size_t count = round / 64 + 1;
        int64_t reference[MOST], values[MOST], unpacked[MOST];
        const int64_t *given = count % 2 ? reference : NULL;
        for (size_t i = 0; i < count; i++) {
            reference[i] = given ? (int64_t)next_random(&seed) : 0;
            values[i] = (int64_t)((uint64_t)reference[i] + (next_random(&seed) >> round % 64));
        }
        struct bytes list = {0};
        bitpack_encode(values, count, given, &list);
        assert_non_null(bytes_reserve(&list, BITPACK_PADDING));
        struct reader in = {bytes_view(&list)};
        bitpack_decode(&in, count, given, unpacked);
        assert_true(!in.failed && !in.rest.size);
        assert_memory_equal(unpacked, values, count * sizeof *values);
        struct list_part part = {next_random(&seed) % count};
        part.count = next_random(&seed) % (count - part.first + 1);
        in.rest = bytes_view(&list);
        bitpack_decode_part(&in, count, part, given, unpacked);
        assert_true(!in.failed && !in.rest.size);
        assert_memory_equal(unpacked, values + part.first, part.count * sizeof *values);
        bytes_close(&list);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printed_numbers_round_as_strtod_does),
        cmocka_unit_test(ties_and_extremes_round_as_strtod_does),
        cmocka_unit_test(columns_of_any_kind_and_layout_pack_smaller_than_their_text),
        cmocka_unit_test(vector_and_portable_parsers_agree_on_mutated_rows),
        cmocka_unit_test(trimmed_numbers_share_one_form_in_both_parsers),
        cmocka_unit_test(lanes_of_every_width_and_length_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
