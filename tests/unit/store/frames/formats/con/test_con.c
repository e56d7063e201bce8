#include "store/frames/formats/frame_format.h"
#include "tests/unit/store/frames/round_trip.h"

#include <math.h>

#define CELL "4 5 6\n90 90 90\n\n\n"
#define TYPES "1\n2\n39.95\nAr\nCoordinates of Component 1\n"
#define ROWS "0.5 1.5 -2.5 0 0\n3 2 1 1 1\n"
#define V1 "c\n\n" CELL TYPES
#define WITH(keys) "c\n{\"con_spec_version\":2" keys "}\n" CELL TYPES
#define V3(minor, units, keys)                                                                     \
    "c\n{\"con_spec_version\":3,\"con_spec_minor\":" #minor ",\"units\":{" units "}" keys          \
    "}\n" CELL TYPES
#define EV_ANGSTROM "\"length\":\"angstrom\",\"energy\":\"eV\""
#define SECTION(label) "\nAr\n" label " of Component 1\n" ROWS
#define STRICT "c\n{\"con_spec_version\":2,\"validate\":true,\"sections\":[]}\n"
#define STRICT_FORCES WITH(",\"validate\":true,\"sections\":[\"forces\"]") ROWS

static void assert_near(double actual, double expected)
{
    if (!(fabs(actual - expected) <= 1e-9 * fabs(expected)))
        fail_msg("%.17g is not %.17g", actual, expected);
}

static void every_spelling_of_a_frame_gives_the_same_arrays(void **state)
{
    static const char *const TEXTS[] = {
        V1 ROWS,
        "\xEF\xBB\xBF" V1 ROWS,
        V1 ROWS "\n \t\n\r\n",
        V1 "0.5 1.5 -2.5 0 0\n3 2 1 1 1",
        V1 "0.5 1.5 -2.5 0\n3 2 1 1\n",
        V1 "\t.5\t \t+1.50   -25e-1 0 00  \n3. 0.2D+01 001.0E0\t1\t1\r\n",
        V1 "0.50000000000000000000000000000000000000000000 1.5 -2.5 0 0\n3 2 1 1 1\n",
        "\r\n\r\n4\t5\t6\r\n90 90 90\r\n\r\n\r\n1\r\n2\r\n39.95\r\nAr\r\nCoordinates\r\n" ROWS,
        "caf\xE9\n0.0 TIME\n4 5 6 box\n90 90 90!deg\nx\ny\n1 # types\n2#atoms\n39.95 1 amu\n"
        "Ar  argon\nany label\n" ROWS,
        "c\n\n" CELL "1\n2\n39.95\n18\n\n" ROWS,
        "c\n\n" CELL "1\n2\n39.95\n AR\nlabel\n" ROWS,
        WITH("") "0.5 1.5 -2.5 0 0\n3 2 1 7 1\n",
        V3(9, EV_ANGSTROM, "") "0.5 1.5 -2.5 0 0\n3 2 1 7 1\n",
        STRICT CELL "1\n2\n39.95\nAr\ncoordinates  OF component 1\n0.5 1.5 -2.5 0 0\n3 2 1 7 1\n",
    };
    static const double POSITIONS[] = {0.5, 1.5, -2.5, 3, 2, 1},
                        BOX[] = {4, 0, 0, 0, 5, 0, 0, 0, 6};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        struct round_trip trip = {0};
        round_trip_accept(&trip, view_of(TEXTS[i]));
        const struct frame *frame = trip.frames;
        assert_int_equal(trip.outline.frames, 1);
        assert_int_equal(trip.outline.warnings.size, 0);
        assert_int_equal(frame->natoms, 2);
        assert_memory_equal(frame->positions, POSITIONS, sizeof POSITIONS);
        assert_memory_equal(frame->cell, BOX, sizeof BOX);
        assert_memory_equal(frame->fixed, "\0\7", 2);
        assert_true(frame->numbers[1] == 18 && view_is(frame->symbols[1], "Ar"));
        assert_true(frame->atom_ids[0] == 0 && frame->atom_ids[1] == 1);
        assert_true(frame->pbc[0] && !frame->has_energy && !frame->forces && !frame->velocities);
        assert_near(frame->mass, 79.9);
        round_trip_close(&trip);
    }
}

static const struct {
    const char *text;
    uint64_t line;
    const char *cause;
} FAULTS[] = {
    {"", 1, "empty"},
    {"\n\n", 1, "blank lines"},
    {"\xFF\xFE"
     "c",
     1, "UTF-16"},
    {"c4 5 690 90 90", 1, "--data-binary"},
    {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", 1, "git-lfs"},
    {"\n<!DOCTYPE html>\n<p>\n", 1, "HTML"},
    {"\x7F"
     "ELF\2\1\1\n\1\n\3\n",
     1, "binary"},
    {"c\n{\"con_spec_version\":2,}\n" CELL TYPES ROWS, 2, "invalid JSON"},
    {"c\n{}\n" CELL TYPES ROWS, 2, "con_spec_version"},
    {"c\n{\"con_spec_version\":\"2\"}\n" CELL TYPES ROWS, 2, "number 2 or 3"},
    {"c\n{\"con_spec_version\":1}\n" CELL TYPES ROWS, 2, "not supported"},
    {WITH(",\"con_spec_minor\":-1") ROWS, 2, "con_spec_minor"},
    {WITH(",\"energy\":1,\"energy\":2") ROWS, 2, "twice"},
    {WITH(",\"energy\":1e999") ROWS, 2, "finite"},
    {WITH(",\"pbc\":[true,false]") ROWS, 2, "three booleans"},
    {WITH(",\"lattice_vectors\":[[1,0,0],[0,1,0],[0,1]]") ROWS, 2, "three arrays"},
    {WITH(",\"sections\":\"forces\"") ROWS, 2, "array of names"},
    {WITH(",\"sections\":[\"gadgets\"],\"section_arity\":{\"gadgets\":3}") ROWS, 2, "gadgets"},
    {WITH(",\"section_arity\":{\"forces\":1}") ROWS, 2, "must be 3"},
    {WITH(",\"validate\":true") ROWS, 2, "needs \"sections\""},
    {WITH(",\"validate\":true,\"sections\":[],\"time\":\"1\"") ROWS, 2, "\"time\""},
    {WITH(",\"validate\":true,\"sections\":[],\"bonds\":[[0]]") ROWS, 2, "bonds"},
    {WITH(",\"validate\":true,\"sections\":[],\"bonds\":[{\"i\":0,\"j\":2}]") ROWS, 2, "atom 2"},
    {V3(0, "\"length\":\"nm\"", "") ROWS, 2, "units.energy"},
    {V3(0, "\"length\":\"fs\",\"energy\":\"eV\"", "") ROWS, 2, "not a unit of length"},
    {V3(0, "\"length\":\"furlong\",\"energy\":\"eV\"", "") ROWS, 2, "furlong"},
    {V3(1, EV_ANGSTROM, "") ROWS SECTION("Velocities"), 2, "units.time"},
    {"c\n\n4 5\n90 90 90\n\n\n" TYPES ROWS, 3, "cell lengths"},
    {"c\n\n4,0 5,0 6,0\n90 90 90\n\n\n" TYPES ROWS, 3, "decimal point"},
    {"c\n\n4 5 6\n90 90 90x\n\n\n" TYPES ROWS, 4, "\"90x\""},
    {STRICT "4 0 6\n90 90 90\n\n\n" TYPES ROWS, 3, "positive"},
    {STRICT "4 5 6\n90 180 90\n\n\n" TYPES ROWS, 4, "180"},
    {"c\n\n" CELL "-1\n", 7, "\"-1\""},
    {"c\n\n" CELL "99999999999\n", 7, "at most"},
    {"c\n\n" CELL "2\n2 0\n", 8, "1 or more"},
    {"c\n\n" CELL "1\n18446744073709551615\n", 8, "at most"},
    {"c\n\n" CELL "0\n3\n\n", 8, "0 atom types"},
    {"c\n\n" CELL "2\n1 1\n4\nAr\n", 9, "mass"},
    {STRICT CELL "1\n2\n0\nAr\n", 9, "positive"},
    {STRICT CELL "1\n2\n1\nArgon\n", 10, "Argon"},
    {STRICT CELL "1\n2\n1\nAr\nAtoms\n" ROWS, 11, "Coordinates of Component 1"},
    {"c\n\n" CELL "1\n2\n1\nAr\n" ROWS, 11, "expected the label"},
    {"c\n\n" CELL "1\n8000000\n1\nAr\nlabel\n" ROWS, 14, "2 of 8000000"},
    {V1 "0 0 0 0 0\n0 -NaN 0 0 1\n", 13, "not finite"},
    {V1 "0 0 1e999 0 0\n0 0 0 0 1\n", 12, "1e999"},
    {V1 "0 0 1.2.3 0 0\n0 0 0 0 1\n", 12, "1.2.3"},
    {V1 "0 1.5-2.5 0 0 0\n0 0 0 0 1\n", 12, "1.5-2.5"},
    {V1 "0 0x10 0 0 0\n0 0 0 0 1\n", 12, "0x10"},
    {V1 "0 ****** 0 0 0\n0 0 0 0 1\n", 12, "Fortran"},
    {V1 "0 0 0\n0 0 0 0 1\n", 12, "lacks the fixed flag"},
    {V1 "0 0 0 0 0 0\n0 0 0 0 1\n", 12, "more than 5"},
    {V1 "0 0 0 1.0 0\n0 0 0 0 1\n", 12, "\"1.0\""},
    {V1 "0 0 0 +1 0\n0 0 0 0 1\n", 12, "\"+1\""},
    {V1 "0 0 0 7 0\nx 0 0 0 1\n", 12, "0 or 1"},
    {WITH("") "0 0 0 0 0\n0 0 0 8 1\n", 13, "0 to 7"},
    {V1 "0 0 0 0 18446744073709551616\n0 0 0 0 1\n", 12, "atom id"},
    {V1 "0 0 0 0 -1\n0 0 0 0 1\n", 12, "atom id"},
    {V1 "0 0 0 0 0\n" V1 ROWS, 13, "\"c\""},
    {V1 ROWS "0 0 0 0 2\n", 14, "more atom rows"},
    {V1 ROWS "0 0 0 0 2", 14, "more atom rows"},
    {V1 ROWS ROWS V1 ROWS, 14, "more atom rows"},
    {"c\n\n" CELL "2\n1 1\n1 1\nH\nlabel\n" ROWS "O\nlabel\n0 0 0 0\n", 13, "more atom rows"},
    {V1 ROWS "\n" V1 ROWS, 16, "between frames"},
    {V1 ROWS SECTION("Forces"), 16, "\"sections\""},
    {V1 ROWS V1 "0 oops 0 0 0\n", 25, "oops"},
    {V1 ROWS V1 "0 0 0 0 0\n0 oops 0", 26, "oops"},
    {V1 "0 oops 0 0 0\n0 0 0 0 1\nc\n\nlater\n", 12, "oops"},
    {WITH(",\"sections\":[\"forces\"]") ROWS, 14, "section \"forces\""},
    {WITH(",\"sections\":[\"forces\"]") ROWS SECTION("Velocities"), 16, "Forces of Component 1"},
    {WITH(",\"sections\":[\"spreads\"]") ROWS SECTION("Spreads"), 17, "negative"},
    {STRICT_FORCES "\nNe\nForces of Component 1\n" ROWS, 15, "\"Ne\""},
    {STRICT_FORCES "\nAr\nForces of Component 1\n0 0 0 0 0\n0 0 0 1 5\n", 18, "flag and id"},
};

static void a_fault_is_refused_with_its_line_and_cause_even_if_tails_are_allowed(void **state)
{
    for (size_t i = 0; i < 2 * COUNT_OF(FAULTS); i++) {
        struct round_trip trip = {.allow_partial_tail = i % 2};
        round_trip_run(&trip, view_of(FAULTS[i / 2].text));
        if (trip.status != STATUS_BAD_FILE || trip.err.line != FAULTS[i / 2].line ||
            !strstr(trip.err.message, FAULTS[i / 2].cause))
            fail_msg("wanted \"%s\" but got \"%s\"", FAULTS[i / 2].cause, trip.err.message);
        round_trip_close(&trip);
    }
}

static void a_file_cut_at_any_byte_keeps_its_whole_frames_only_when_allowed(void **state)
{
    static const char FRAME[] = WITH(",\"sections\":[\"forces\"]") ROWS
        "\nAr\nForces of Component 1\n1e-3 -2.5 .5 0 0\n1.5E+01 -0.25 1 1 217\n";
    struct bytes text = {0};
    bytes_printf(&text, "%s%s", FRAME, FRAME);
    for (size_t size = strlen(FRAME) + 1; size < text.size - 1; size++) {
        struct round_trip lenient = {.allow_partial_tail = true}, strict = {0};
        round_trip_accept(&lenient, (struct view){text.data, size});
        assert_int_equal(lenient.outline.frames, 1);
        assert_true(round_trip_warns(&lenient, "line 19"));
        round_trip_run(&strict, (struct view){text.data, size});
        bool has_an_id = size > text.size - strlen("217\n");
        assert_int_equal(strict.status, has_an_id ? STATUS_OK : STATUS_BAD_FILE);
        assert_int_equal(round_trip_warns(&strict, "line 36 has no newline"), has_an_id);
        round_trip_close(&lenient);
        round_trip_close(&strict);
    }
    bytes_close(&text);
}

static void frames_are_told_apart_without_markers(void **state)
{
    static const struct {
        const char *text;
        size_t frames;
        bool first_has_velocities;
    } CASES[] = {
        {V1 ROWS SECTION("Velocities") V1 ROWS, 2, true},
        {V1 ROWS "\nAr\n" CELL TYPES ROWS, 2, false},
        {V1 ROWS "0 0 0 0\n\n" CELL TYPES ROWS, 2, false},
        {"c\n\n" CELL "0\n\n\n" V1 ROWS, 2, false},
        {V1 ROWS "c\n\n" CELL "0\n", 2, false},
        {STRICT CELL "0", 1, false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct round_trip trip = {0};
        round_trip_accept(&trip, view_of(CASES[i].text));
        assert_int_equal(trip.outline.frames, CASES[i].frames);
        assert_int_equal(trip.frames[0].velocities != NULL, CASES[i].first_has_velocities);
        assert_true(trip.frames[0].fixed && trip.frames[0].atom_ids);
        round_trip_close(&trip);
    }
}

static void values_are_converted_to_ev_angstrom_and_the_natural_time(void **state)
{
#define MOVING(minor, units)                                                                       \
    V3(minor, units, ",\"energy\":2,\"sections\":[\"velocities\",\"forces\"]")                     \
    ROWS SECTION("Velocities") SECTION("Forces")
    static const struct {
        const char *text;
        double length, energy, velocity;
    } CASES[] = {
        {MOVING(0, EV_ANGSTROM ",\"time\":\"fs\""), 1, 1, 1},
        {MOVING(1, EV_ANGSTROM ",\"time\":\"fs\""), 1, 1, 10.18050571},
        {MOVING(1, EV_ANGSTROM ",\"time\":\"(amu*angstrom^2/eV)^0.5\""), 1, 1, 1},
        {MOVING(1, "\"length\":\"NM\",\"energy\":\"kJ / mol\",\"time\":\"ps\""), 10, 0.01036426966,
         0.1018050571},
        {MOVING(0, "\"length\":\"bohr\",\"energy\":\"Ha\""), 0.5291772109, 27.21138625,
         0.5291772109},
        {MOVING(0, "\"length\":\"\\u00c5\",\"energy\":\"kcal*mol^-1\""), 1, 0.04336410424, 1},
        {MOVING(0, "\"length\":\"m\",\"energy\":\"kg*(m/s)^2\""), 1e10, 6.241509074e18, 1e10},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct round_trip trip = {0};
        round_trip_accept(&trip, view_of(CASES[i].text));
        assert_near(trip.frames->positions[3], 3 * CASES[i].length);
        assert_near(trip.frames->cell[8], 6 * CASES[i].length);
        assert_near(trip.frames->energy, 2 * CASES[i].energy);
        assert_near(trip.frames->forces[3], 3 * CASES[i].energy / CASES[i].length);
        assert_near(trip.frames->velocities[3], 3 * CASES[i].velocity);
        assert_string_equal(trip.outline.reading.options.forces_key, "forces");
        round_trip_close(&trip);
    }
}

static void metadata_sections_and_ids_reach_the_frame(void **state)
{
    struct round_trip trip = {0};
    round_trip_accept(
        &trip, view_of(V3(2, EV_ANGSTROM,
                          ",\"pbc\":[true,false,true],\"fmax\":0.25,"
                          "\"lattice_vectors\":[[1,2,3],[4,5,6],[7,8,9]],"
                          "\"sections\":[\"charges\",\"pairs\"],\"section_arity\":{\"pairs\":"
                          "2}") "0 0 -0.0 5 18446744073709551615\n0 0 0 2\n"
                                "\nAr\nCharges of Component 1\n0.5 0 0\n-0.5 0 1\n"
                                "\nAr\nPairs of Component 1\n1 2 0\n3 4 0 1\n" V1 ROWS));
    const struct frame *frame = trip.frames;
    assert_true(frame->pbc[0] && !frame->pbc[1] && frame->stated_fmax == 0.25 &&
                frame->cell[5] == 6);
    assert_true(frame->atom_ids[0] == UINT64_MAX && frame->atom_ids[1] == 1);
    assert_memory_equal(frame->fixed, "\5\2", 2);
    assert_true(signbit(frame->positions[2]));
    assert_int_equal(frame->array_count, 2);
    assert_true(view_is(frame->arrays[0].name, "charges") && frame->arrays[1].width == 2);
    assert_memory_equal(frame->arrays[0].values, ((double[]){0.5, -0.5}), 2 * sizeof(double));
    assert_memory_equal(frame->arrays[1].values, ((double[]){1, 2, 3, 4}), 4 * sizeof(double));
    assert_true(view_is(trip.frames[1].metadata.text, "{}"));
    round_trip_close(&trip);
}

static void unequal_angles_follow_the_option_and_warn_without_it(void **state)
{
    struct view text = view_of("c\n\n4 5 6\n60 90 90\n\n\n" TYPES ROWS);
    struct round_trip usual = {0}, reversed = {.options.angle_order = ANGLES_GAMMA_BETA_ALPHA};
    round_trip_accept(&usual, text);
    round_trip_accept(&reversed, text);
    assert_near(usual.frames->cell[7], 3);
    assert_near(usual.frames->cell[8], sqrt(27));
    assert_near(reversed.frames->cell[3], 2.5);
    assert_true(round_trip_warns(&usual, "angle_order") && !reversed.outline.warnings.size);
    assert_true(view_equals(usual.last_stored, reversed.last_stored));
    round_trip_close(&usual);
    round_trip_close(&reversed);
}

static void what_cannot_be_understood_is_warned_of(void **state)
{
    static const char *const CASES[][2] = {
        {"c\n\n" CELL "1\n2\n1\nBead\nlabel\n" ROWS, "\"Bead\" is no element"},
        {"c\n\n4 5 6\n10 10 170\n\n\n" TYPES ROWS, "no cell"},
        {WITH(",\"energy\":\"low\"") ROWS, "no energy"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct round_trip trip = {0};
        round_trip_accept(&trip, view_of(CASES[i][0]));
        assert_true(round_trip_warns(&trip, CASES[i][1]));
        round_trip_close(&trip);
    }
}

static void an_upload_is_told_by_its_first_lines(void **state)
{
    enum frame_format_id format;
    struct error err;
    assert_int_equal(frame_format_guess(view_of("7\n\n" CELL TYPES), &format, &err), STATUS_OK);
    assert_int_equal(format, FORMAT_CON);
    assert_int_equal(frame_format_guess(view_of("2\n\n1 0 0 0\n1 0 0 1\n"), &format, &err),
                     STATUS_OK);
    assert_int_equal(format, FORMAT_XYZ);
    assert_int_equal(frame_format_guess(view_of("c4 5 690 90 90"), &format, &err), STATUS_BAD_FILE);
    assert_non_null(strstr(err.message, "--data-binary"));
    assert_int_equal(frame_format_guess((struct view){"c\0\n\0\n\0", 6}, &format, &err),
                     STATUS_BAD_FILE);
    assert_non_null(strstr(err.message, "binary"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_frame_gives_the_same_arrays),
        cmocka_unit_test(a_fault_is_refused_with_its_line_and_cause_even_if_tails_are_allowed),
        cmocka_unit_test(a_file_cut_at_any_byte_keeps_its_whole_frames_only_when_allowed),
        cmocka_unit_test(frames_are_told_apart_without_markers),
        cmocka_unit_test(values_are_converted_to_ev_angstrom_and_the_natural_time),
        cmocka_unit_test(metadata_sections_and_ids_reach_the_frame),
        cmocka_unit_test(unequal_angles_follow_the_option_and_warn_without_it),
        cmocka_unit_test(what_cannot_be_understood_is_warned_of),
        cmocka_unit_test(an_upload_is_told_by_its_first_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
