#include "store/frames/codec/columns.h"
#include "store/frames/frame_properties.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const int32_t WATER[] = {8, 1, 1};
static const double POSITIONS[] = {0, 0, 0, 0.96, 0, 0, -0.24, 0.93, 0};
static const uint8_t FREE[3];

static struct frame water(const char *metadata)
{
    return (struct frame){.natoms = 3,
                          .numbers = WATER,
                          .positions = POSITIONS,
                          .fixed = FREE,
                          .cell = {2, 0, 0, 0, 3, 0, 0, 0, 4},
                          .stated_fmax = NAN,
                          .metadata = {RAW_JSON_OBJECT, view_of(metadata)}};
}

static int open_builder(void **state)
{
    struct error err;
    return columns_builder_open((struct columns_builder **)state, &err);
}

static int close_builder(void **state)
{
    columns_builder_close(*state);
    return 0;
}

static struct columns pack(void **state, const struct frame *frames, size_t count)
{
    struct error err;
    struct view packed;
    struct columns columns;
    columns_begin(*state);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(columns_add(*state, &frames[i], (struct hash){{(char)i, 7}}, &err), 0);
    assert_int_equal(columns_finish(*state, &packed, &err), STATUS_OK);
    assert_int_equal(columns_unpack(packed, &columns, &err), STATUS_OK);
    assert_int_equal(columns.frames, count);
    return columns;
}

static void numbers_keep_every_bit_in_the_smallest_form(void **state)
{
    /* The last value is repeated to fill a group. A header of 8 or 11 bytes comes first. */
    static const struct {
        double values[3];
        size_t bytes;
    } CASES[] = {
        {{-1.5, -1.5, -1.5}, 8},
        {{-3, 252, 0}, 8 + 64},
        {{-3, 253, 0}, 8 + 2 * 64},
        {{1e15, 1e15 + 65535, 1e15}, 8 + 2 * 64},
        {{0, 65536, 1}, 11 + 3 * 64},
        {{0.1, 0.2, 0.3}, 11 + 64},
        {{0.1, 0.1 + 0.2, -0.7 - 0.1}, 11 + 2 * 64},
        {{-5754.4389014, -17000.12345678, 3}, 11 + 6 * 64},
        {{M_PI, M_E, 1}, 8 * 64},
        {{0, 5e-324, 0}, 11 + 64},
        {{0, -5e-324, 0}, 8 * 64},
        {{0.0, -0.0, 0.0}, 8 * 64},
        {{1, NAN, INFINITY}, 8 * 64},
    };
    for (size_t row = 0; row < COUNT_OF(CASES); row++) {
        struct frame frames[GROUP_MAX_FRAMES];
        double expected[GROUP_MAX_FRAMES], values[GROUP_MAX_FRAMES];
        for (size_t i = 0; i < GROUP_MAX_FRAMES; i++) {
            frames[i] = water("{}");
            frames[i].has_energy = true;
            frames[i].energy = expected[i] = CASES[row].values[i < 2 ? i : 2];
        }
        struct columns columns = pack(state, frames, GROUP_MAX_FRAMES);
        struct column energy = columns_find(&columns, COLUMN_ENERGY, view_of(""));
        double second = column_number(&energy, 1);
        column_numbers(&energy, values);
        assert_memory_equal(values, expected, sizeof expected);
        assert_memory_equal(&second, &expected[1], sizeof second);
        assert_int_equal(energy.data.size, CASES[row].bytes);
    }
}

static void a_repeated_column_and_strings_of_any_length_come_back(void **state)
{
    for (int longest = 255; longest <= 256; longest++) {
        struct arena arena = {0};
        struct frame frames[GROUP_MAX_FRAMES];
        for (int i = 0; i < GROUP_MAX_FRAMES; i++) {
            frames[i] = water(
                arena_printf(&arena, "{\"energy\":%d.25,\"name\":\"%*d\"}", i, longest - i, i));
            frames[i].has_energy = true;
            frames[i].energy = i + 0.25;
        }
        struct columns columns = pack(state, frames, GROUP_MAX_FRAMES);
        struct column key = columns_find(&columns, COLUMN_NUMBER, view_of("energy"));
        struct column name = columns_find(&columns, COLUMN_STRING, view_of("name"));
        assert_ptr_equal(key.data.data,
                         columns_find(&columns, COLUMN_ENERGY, view_of("")).data.data);
        for (int i = 0; i < GROUP_MAX_FRAMES; i++) {
            assert_true(column_number(&key, i) == i + 0.25);
            assert_true(
                view_is(column_string(&name, i), arena_printf(&arena, "%*d", longest - i, i)));
        }
        arena_close(&arena);
    }
}

static void frames_may_differ_in_their_keys_and_elements(void **state)
{
    struct frame frames[] = {
        water("{\"step\":1,\"step\":4,\"tag\":\"a\\n\",\"ok\":false,\"none\":null}"),
        water("{\"step\":\"last\",\"list\":[1]}"),
        water("{\"t\\u0061g\":\"bc\",\"step\":6}"),
    };
    frames[1].natoms = 1;
    frames[1].arrays = &(struct atom_array){.name = view_of("dipoles"), .width = 3};
    frames[1].array_count = 1;
    frames[2].cell[8] = 0;
    static const struct {
        enum column_kind kind;
        const char *name;
        uint64_t present;
        double first;
    } NUMBERS[] = {
        {COLUMN_NATOMS, "", 7, 3},       {COLUMN_VOLUME, "", 3, 24},
        {COLUMN_ENERGY, "", 0},          {COLUMN_FMAX, "", 0},
        {COLUMN_ELEMENT, "H", 5, 2},     {COLUMN_ELEMENT, "C", 0},
        {COLUMN_NUMBER, "step", 5, 4},   {COLUMN_BOOL, "ok", 1, 0},
        {COLUMN_COMPOUND, "list", 2, 1}, {COLUMN_COMPOUND, "none", 0},
        {COLUMN_ARRAY, "dipoles", 2, 3},
    };
    struct columns columns = pack(state, frames, 3);
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        struct column column = columns_find(&columns, NUMBERS[i].kind, view_of(NUMBERS[i].name));
        assert_int_equal(column.present, NUMBERS[i].present);
        if (column.present)
            assert_true(column_number(&column, __builtin_ctzll(column.present)) ==
                        NUMBERS[i].first);
    }
    struct column tag = columns_find(&columns, COLUMN_STRING, view_of("tag"));
    struct column step = columns_find(&columns, COLUMN_STRING, view_of("step"));
    assert_int_equal(tag.present, 5);
    assert_true(view_is(column_string(&tag, 0), "a\n") && view_is(column_string(&tag, 2), "bc"));
    assert_true(step.present == 2 && view_is(column_string(&step, 1), "last"));
    assert_true(hash_equals(columns_hash(&columns, 2), (struct hash){{2, 7}}));
    assert_int_equal(columns_structure_hash(&columns, 1), frame_structure_hash(&frames[1]));
}

static void structure_ignores_order_and_noise_only(void **state)
{
    static const struct {
        int32_t numbers[3];
        double positions[9];
        double height;
        bool same;
    } CASES[] = {
        {{1, 8, 1}, {-0.24, 0.93, 0, 0, 0, 0, 0.96, 0, 0}, 4, true},
        {{8, 1, 1}, {-0.0004, 0, 0, 0.9604, 0, -0.0, -0.24, 0.93, 0}, 4.0004, true},
        {{8, 1, 1}, {0, 0, 0, 0.9606, 0, 0, -0.24, 0.93, 0}, 4, false},
        {{1, 8, 1}, {0, 0, 0, 0.96, 0, 0, -0.24, 0.93, 0}, 4, false},
        {{8, 1, 1}, {0, 0, 0, 0.96, 0.93, 0, -0.24, 0, 0}, 4, false},
        {{8, 1, 1}, {0, 0, 0, 0.96, 0, 0, -0.24, 0.93, 0}, 4.001, false},
    };
    struct frame original = water("{}");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct frame other = water("{\"label\":1}");
        other.numbers = CASES[i].numbers;
        other.positions = CASES[i].positions;
        other.cell[8] = CASES[i].height;
        assert_int_equal(frame_structure_hash(&original) == frame_structure_hash(&other),
                         CASES[i].same);
    }
}

static void fmax_leaves_out_fixed_components(void **state)
{
    struct frame frame = water("{}");
    double fmax;
    frame.stated_fmax = 0.5;
    assert_true(frame_fmax(&frame, &fmax) && fmax == 0.5);
    frame.forces = (const double[]){90, 90, 90, 3, 90, -4, 1, 1, 1};
    frame.fixed = (const uint8_t[]){7, 2, 0};
    assert_true(frame_fmax(&frame, &fmax) && fmax == 5);
}

static void formula_has_carbon_then_hydrogen_then_the_alphabet(void **state)
{
    static const char *const SYMBOLS[] = {"O", "H", "Ag", "H", "C", "Cl", "Og"};
    struct composition composition = {0};
    char formula[FORMULA_SIZE];
    assert_string_equal(composition_formula(&composition, formula), "");
    for (size_t i = 0; i < COUNT_OF(SYMBOLS); i++)
        composition_add(&composition, element_find(view_of(SYMBOLS[i])), 1);
    assert_string_equal(composition_formula(&composition, formula), "CH2AgClOOg");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_keep_every_bit_in_the_smallest_form),
        cmocka_unit_test(a_repeated_column_and_strings_of_any_length_come_back),
        cmocka_unit_test(frames_may_differ_in_their_keys_and_elements),
        cmocka_unit_test(structure_ignores_order_and_noise_only),
        cmocka_unit_test(fmax_leaves_out_fixed_components),
        cmocka_unit_test(formula_has_carbon_then_hydrogen_then_the_alphabet),
    };
    return cmocka_run_group_tests(tests, open_builder, close_builder);
}
