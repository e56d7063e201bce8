#include "tests/unit/store/frames/round_trip.h"

#include "store/frames/codec/group_layout.h"

#include <stdlib.h>
#include <zstd.h>

static void trajectories_take_the_column_path_and_beat_zstd(void **state)
{
    static const char *const FORMATS[] = {"%11.6f ", "%22.17f ", "%.10g\t", "%.17g ", "%16.8e "};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        struct bytes text = {0};
        struct round_trip trip = {0};
        write_rattling_frames(&text, GROUP_MAX_FRAMES, 100, FORMATS[i]);
        round_trip_accept(&trip, bytes_view(&text));
        assert_true(trip.groups == 1 && !trip.groups_as_text);
        char *room = arena_alloc(&trip.arena, text.size);
        assert_in_range(trip.stored_bytes, 1,
                        ZSTD_compress(room, text.size, text.data, text.size, 1));
        round_trip_close(&trip);
        bytes_close(&text);
    }
}

static void unrelated_frames_of_mixed_sizes_take_the_column_path(void **state)
{
    struct bytes text = {0};
    struct round_trip trip = {0};
    for (size_t i = 0; i < 100; i++)
        write_rattling_frames(&text, 1, 3 + i * 7 % 101, i % 2 ? "%.9g " : "%14.8f ");
    round_trip_accept(&trip, bytes_view(&text));
    assert_true(trip.groups == 2 && !trip.groups_as_text);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(trip.frames[i].natoms, 3 + i * 7 % 101);
    round_trip_close(&trip);
    bytes_close(&text);
}

static void what_columns_hold_badly_is_stored_as_text(void **state)
{
    static const struct {
        const char *format;
        size_t atoms;
    } CASES[] = {{"%.1f ", 1}, {"%40000.6f ", 5}, {"%.60f ", 2}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct bytes text = {0};
        struct round_trip trip = {0};
        write_rattling_frames(&text, 1, CASES[i].atoms, CASES[i].format);
        round_trip_accept(&trip, bytes_view(&text));
        assert_int_equal(trip.groups_as_text, 1);
        assert_true(trip.frames->positions[0] ==
                    strtod(strstr(text.data, "Component 1\n") + 12, NULL));
        round_trip_close(&trip);
        bytes_close(&text);
    }
}

static void large_files_and_frames_are_cut_into_pieces_of_whole_groups(void **state)
{
    struct bytes text = {0};
    struct round_trip trip = {0};
    write_rattling_frames(&text, 2, 30000, "%11.6f "); /* these two fill a group by its bytes */
    write_rattling_frames(&text, 300, 100, "%11.6f "); /* and four of these groups fill a piece */
    round_trip_accept(&trip, bytes_view(&text));
    const struct text_piece *pieces = (const struct text_piece *)trip.outline.pieces.data;
    assert_int_equal(trip.outline.pieces.size, 3 * sizeof *pieces);
    assert_true(pieces[1].first_frame == 2 && pieces[2].first_frame == 2 + 4 * GROUP_MAX_FRAMES);
    assert_int_equal(trip.groups, 6);
    assert_true(trip.frames[301].energy == -299.5);
    round_trip_close(&trip);
    bytes_close(&text);
}

static void mutate(struct bytes *text, uint64_t *seed)
{
    static const char BYTES[] = "  \n\n\t\r0019.-+e{\"x\xFF";
    size_t at = next_random(seed) % text->size, kind = next_random(seed) % 8;
    if (kind == 0) {
        text->size = at + 1;
    } else if (kind <= 2 && text->size > 1) {
        memmove(text->data + at, text->data + at + 1, --text->size - at);
    } else {
        if (kind <= 5) {
            bytes_put_char(text, ' ');
            memmove(text->data + at + 1, text->data + at, text->size - at - 1);
        }
        text->data[at] = BYTES[next_random(seed) % sizeof BYTES];
    }
}

static void a_mutated_text_is_refused_with_a_line_or_comes_back_exactly(void **state)
{
    enum { ROUNDS = 6000 };
    uint64_t seed = 1;
    size_t by_column = 0, refused = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct bytes text = {0};
        struct round_trip trip = {.allow_partial_tail = round % 2};
        write_rattling_frames(&text, 2, 9, round % 3 ? "%11.6f " : "%22.17f ");
        bytes_put_text(&text, "\n\n1 1 1\n90 90 90\n\n\n2\n1 1\n1 2\nH\n\n0 0 0 0\nHe\n\n1 1 1 1\n"
                              "\nH\nVelocities\n1 2 3 0\nHe\nVelocities\n4 5 6 1\n");
        for (uint64_t left = 1 + next_random(&seed) % 3; left; left--)
            mutate(&text, &seed);
        round_trip_run(&trip, bytes_view(&text));
        if (trip.status != STATUS_OK)
            assert_true(trip.status == STATUS_BAD_FILE && trip.err.line > 0);
        refused += trip.status != STATUS_OK;
        by_column += trip.status == STATUS_OK && !trip.groups_as_text;
        round_trip_close(&trip);
        bytes_close(&text);
    }
    assert_true(by_column > ROUNDS / 10 && refused > ROUNDS / 10);
}

static enum status decode_all(struct hash key, struct view stored, size_t frames)
{
    struct group_decoder *decoder;
    struct read_settings reading = {FORMAT_CON};
    struct arena arena = {0};
    struct bytes text = {0};
    struct frame frame;
    struct error err;
    char *exact = malloc(stored.size ? stored.size : 1); /* so that a sanitizer sees any overrun */
    assert_non_null(exact);
    stored.data = memcpy(exact, stored.data, stored.size);
    assert_int_equal(group_decoder_open(&decoder, &err), STATUS_OK);
    enum status status = group_load(decoder, key, stored, &err);
    for (size_t i = frames; i-- > 0 && status == STATUS_OK;) {
        status = group_frame(decoder, &reading, i, &arena, &frame, &err);
        enum status printed = group_frame_text(decoder, i, &text, &err);
        status = status == STATUS_OK ? printed : status;
    }
    group_decoder_close(decoder);
    arena_close(&arena);
    bytes_close(&text);
    free(exact);
    return status;
}

static void store_small_group(struct round_trip *trip)
{
    struct bytes text = {0};
    write_rattling_frames(&text, 2, 35, "%11.6f ");
    write_rattling_frames(&text, 1, 5, "%.5g\t");
    round_trip_accept(trip, bytes_view(&text));
    assert_int_equal(trip->groups_as_text, 0);
    bytes_close(&text);
}

static void any_flipped_byte_cut_or_other_key_is_damage(void **state)
{
    struct round_trip trip = {0};
    store_small_group(&trip);
    struct view stored = trip.last_stored;
    char *bytes = (char *)stored.data;
    assert_int_equal(decode_all(trip.last_key, stored, 3), STATUS_OK);
    assert_int_equal(decode_all(trip.last_key, stored, 4), STATUS_DAMAGED);
    assert_int_equal(decode_all(hash_of(stored), stored, 0), STATUS_DAMAGED);
    for (size_t at = 0; at < stored.size; at++) {
        assert_int_equal(decode_all(trip.last_key, (struct view){bytes, at}, 0), STATUS_DAMAGED);
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        assert_int_equal(decode_all(trip.last_key, stored, 3), STATUS_DAMAGED);
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
    }
    round_trip_close(&trip);
}

static void seal(char *part, size_t size, struct hash key, size_t number)
{
    uint64_t checksum = group_checksum(key, number, (struct view){part, size});
    memcpy(part + size, &checksum, sizeof checksum);
}

/* Gives `bytes`, a changed copy of `original`, good checksums where the original has its own. */
static void reseal(char *bytes, struct view original, struct hash key)
{
    struct group_header header;
    uint32_t ends[GROUP_MAX_FRAMES + 1] = {0};
    memcpy(&header, original.data, sizeof header);
    memcpy(ends + 1, original.data + sizeof header, header.frames * sizeof *ends);
    char *records = bytes + original.size - ends[header.frames];
    seal(bytes, (size_t)(records - bytes) - sizeof(uint64_t), key, 0);
    for (size_t i = 0; i < header.frames; i++)
        seal(records + ends[i], ends[i + 1] - ends[i] - sizeof(uint64_t), key, i + 1);
}

static void nonsense_with_good_checksums_is_decoded_safely(void **state)
{
    struct round_trip trip = {0};
    store_small_group(&trip);
    struct view stored = trip.last_stored;
    char *bytes = arena_alloc(&trip.arena, stored.size);
    uint64_t seed = 2;
    size_t accepted = 0;
    for (size_t round = 0; round < 10 * stored.size; round++) {
        memcpy(bytes, stored.data, stored.size);
        bytes[round % stored.size] = (char)next_random(&seed);
        reseal(bytes, stored, trip.last_key);
        enum status status = decode_all(trip.last_key, (struct view){bytes, stored.size}, 3);
        assert_true(status == STATUS_OK || status == STATUS_DAMAGED);
        accepted += status == STATUS_OK;
    }
    assert_true(accepted > stored.size); /* so the checksums were passed */
    round_trip_close(&trip);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trajectories_take_the_column_path_and_beat_zstd),
        cmocka_unit_test(unrelated_frames_of_mixed_sizes_take_the_column_path),
        cmocka_unit_test(what_columns_hold_badly_is_stored_as_text),
        cmocka_unit_test(large_files_and_frames_are_cut_into_pieces_of_whole_groups),
        cmocka_unit_test(a_mutated_text_is_refused_with_a_line_or_comes_back_exactly),
        cmocka_unit_test(any_flipped_byte_cut_or_other_key_is_damage),
        cmocka_unit_test(nonsense_with_good_checksums_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
