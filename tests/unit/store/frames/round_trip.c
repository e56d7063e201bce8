#include "tests/unit/store/frames/round_trip.h"

#include "base/file.h"
#include "store/core/warnings.h"
#include "store/frames/codec/group_layout.h"

#include <stdlib.h>
#include <sys/mman.h>

struct run {
    struct round_trip *trip;
    struct group_encoder *encoder;
    struct group_decoder *decoder;
    struct bytes text;
    uint64_t frames;
    uint64_t line;
};

static void decode_group(struct run *run, const struct encoded_group *group)
{
    struct round_trip *trip = run->trip;
    struct error err;
    trip->last_key = group->key;
    trip->last_stored = (struct view){arena_copy(&trip->arena, group->stored), group->stored.size};
    trip->groups++;
    trip->groups_as_text += group->stored.data[offsetof(struct group_header, method)] == GROUP_TEXT;
    trip->stored_bytes += group->stored.size;

    assert_int_equal(group_load(run->decoder, group->key, trip->last_stored, &err), STATUS_OK);
    assert_true(run->frames + group->frames <= trip->outline.frames);
    for (size_t i = 0; i < group->frames; i++) {
        size_t start = run->text.size;
        if (group_frame_text(run->decoder, i, &run->text, &err) != STATUS_OK ||
            group_frame(run->decoder, &trip->outline.reading, i, &trip->arena,
                        &trip->frames[run->frames++], &err) != STATUS_OK)
            fail_msg("%s", err.message);
        assert_true(hash_equals(hash_of(view_after(bytes_view(&run->text), start)),
                                group->frame_hashes[i]));
    }
}

static enum status encode_piece(struct run *run, const struct text_piece *piece, struct view text,
                                struct error *err)
{
    assert_int_equal(piece->offset, run->text.size);
    assert_int_equal(piece->first_frame, run->frames);
    assert_int_equal(piece->first_line, run->line);
    /* Digits in the padding would be taken for part of a number by a parser that strayed. */
    char *copy = malloc(piece->bytes + GROUP_TEXT_PADDING);
    assert_non_null(copy);
    memcpy(copy, text.data + piece->offset, piece->bytes);
    memset(copy + piece->bytes, '7', GROUP_TEXT_PADDING);

    enum status status = STATUS_OK;
    struct encoded_group group;
    for (struct view rest = {copy, piece->bytes}; rest.size;
         rest = view_after(rest, group.text_bytes)) {
        status =
            group_encode(run->encoder, &run->trip->outline.reading, rest, run->line, &group, err);
        if (status != STATUS_OK)
            break;
        decode_group(run, &group);
        run->line += group.lines;
    }
    free(copy);
    return status;
}

static void scan_text(struct round_trip *trip, struct view text)
{
    struct frame_scan_request request = {memfd_create("text", 0), text.size, FORMAT_CON,
                                         trip->options, trip->allow_partial_tail};
    assert_int_equal(file_write(request.fd, text, &trip->err), STATUS_OK);
    trip->status = frame_scan_file(&request, &trip->outline, &trip->err);
    file_close(&request.fd);
}

void round_trip_run(struct round_trip *trip, struct view text)
{
    struct run run = {.trip = trip, .line = 1};
    struct error err;
    scan_text(trip, text);
    trip->frames = arena_array(&trip->arena, trip->outline.frames, sizeof *trip->frames);
    assert_int_equal(group_encoder_open(&run.encoder, &err), STATUS_OK);
    assert_int_equal(group_decoder_open(&run.decoder, &err), STATUS_OK);

    bytes_put_view(&run.text, bytes_view(&trip->outline.head));
    const struct text_piece *pieces = (const struct text_piece *)trip->outline.pieces.data;
    for (size_t i = 0; i < trip->outline.pieces.size / sizeof *pieces; i++)
        if (encode_piece(&run, &pieces[i], text, &err) != STATUS_OK) {
            trip->status = err.status;
            trip->err = err;
            break;
        }
    bytes_put_view(&run.text, bytes_view(&trip->outline.tail));
    if (trip->status == STATUS_OK) {
        assert_in_range(run.text.size, 1, text.size);
        assert_memory_equal(run.text.data, text.data, run.text.size);
        assert_int_equal(run.frames, trip->outline.frames);
        assert_int_equal(run.text.size < text.size, round_trip_warns(trip, "partial frame"));
    }
    group_encoder_close(run.encoder);
    group_decoder_close(run.decoder);
    bytes_close(&run.text);
}

void round_trip_accept(struct round_trip *trip, struct view text)
{
    round_trip_run(trip, text);
    if (trip->status != STATUS_OK)
        fail_msg("%s, in:\n%.*s", trip->err.message, VIEW_ARGS(text));
}

void round_trip_close(struct round_trip *trip)
{
    file_outline_close(&trip->outline);
    arena_close(&trip->arena);
}

bool round_trip_warns(const struct round_trip *trip, const char *part)
{
    struct view list = bytes_view(&trip->outline.warnings);
    for (const char *message; (message = warnings_next(&list));)
        if (strstr(message, part))
            return true;
    return false;
}

uint64_t next_random(uint64_t *seed)
{
    return *seed = hash_64((struct view){(const char *)seed, sizeof *seed}, 0);
}

static void write_rows(struct bytes *out, size_t atoms, const char *format, double spacing,
                       uint64_t *seed)
{
    for (size_t atom = 0; atom < atoms; atom++) {
        for (size_t axis = 0; axis < 3; axis++) {
            double rattle = (double)(next_random(seed) >> 11) * 0x1p-53 - 0.5;
            bytes_printf(out, format, spacing * (double)(atom * (axis + 3) % 41) + rattle / 4);
        }
        bytes_printf(out, "%d %4zu\n", atom < atoms / 3 ? 7 : 0, atom);
    }
}

void write_rattling_frames(struct bytes *out, size_t frames, size_t atoms, const char *format)
{
    uint64_t seed = atoms;
    for (size_t frame = 0; frame < frames; frame++) {
        bytes_printf(
            out,
            "rattle\n{\"con_spec_version\":2,\"sections\":[\"forces\"],\"energy\":-%zu.5}\n"
            "30 30 30\n90 90 90\n\n\n1\n%zu\n107.87\nAg\nCoordinates of Component 1\n",
            frame, atoms);
        write_rows(out, atoms, format, 0.7123, &seed);
        bytes_put_text(out, "\nAg\nForces of Component 1\n");
        write_rows(out, atoms, format, 0, &seed);
    }
}
