#include "tests/fuzz/text_checks.h"

#include "store/files/encoding.h"
#include "store/frames/codec/columns.h"
#include "store/frames/codec/group.h"
#include "store/frames/formats/frame_convert.h"
#include "store/frames/formats/frame_format.h"
#include "store/frames/formats/frame_scan.h"
#include "tests/fuzz/fuzz.h"

struct trip {
    struct arena *arena;
    struct file_outline outline;
    struct group_encoder *encoder;
    struct group_decoder *decoder;
    struct columns_builder *columns;
    struct bytes returned;
    uint64_t frames;
};

void check_frame(const struct frame *frame, const struct read_settings *reading,
                 struct arena *arena)
{
    struct error err;
    struct bytes text = {0};
    for (enum frame_format_id format = 0; format < FORMAT_COUNT; format++)
        fuzz_accepted(frame_convert(frame, reading, format, arena, &text, &err), STATUS_BAD_REQUEST,
                      &err);
    bytes_close(&text);
}

static void check_same_text(const struct frame *a, const struct frame *b, struct trip *trip)
{
    struct error err;
    struct bytes texts[2] = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        fuzz_accepted(frame_convert(i ? b : a, &trip->outline.reading, FORMAT_XYZ, trip->arena,
                                    &texts[i], &err),
                      STATUS_BAD_REQUEST, &err);
    FUZZ_CHECK(view_equals(bytes_view(&texts[0]), bytes_view(&texts[1])));
    bytes_close(&texts[0]);
    bytes_close(&texts[1]);
}

/* The codec's readers remember the frames before. One that does not must read the same. */
static void read_alone(struct trip *trip, struct view text, const struct frame *decoded)
{
    struct error err;
    struct frame frame;
    struct dictionary words = {0};
    char *copy =
        memset(fuzz_alloc(trip->arena, text.size + ROWS_PADDING), 0, text.size + ROWS_PADDING);
    struct text_cursor cursor = {ROWS_PARSED,
                                 {memcpy(copy, text.data, text.size), text.size},
                                 .arena = trip->arena,
                                 .words = &words};
    FUZZ_MUST(frame_format_of(trip->outline.reading.format)
                  ->read(&cursor, &trip->outline.reading, &frame, &err));
    FUZZ_MUST(columns_add(trip->columns, &frame, hash_of(text), &err));
    check_same_text(&frame, decoded, trip);
    dictionary_close(&words);
}

static void decode_group(struct trip *trip, const struct encoded_group *group)
{
    struct error err;
    struct columns columns;
    char *stored = fuzz_alloc(trip->arena, group->stored.size);
    memcpy(stored, group->stored.data, group->stored.size);
    FUZZ_MUST(
        group_load(trip->decoder, group->key, (struct view){stored, group->stored.size}, &err));
    FUZZ_MUST(columns_unpack(group->columns, &columns, &err));
    struct column natoms = columns_find(&columns, COLUMN_NATOMS, view_of(""));
    columns_begin(trip->columns);
    for (size_t i = 0; i < group->frames; i++, trip->frames++) {
        struct frame frame;
        size_t start = trip->returned.size;
        FUZZ_MUST(group_frame_text(trip->decoder, i, &trip->returned, &err));
        FUZZ_CHECK(hash_equals(hash_of(view_after(bytes_view(&trip->returned), start)),
                               columns_hash(&columns, i)));
        FUZZ_MUST(group_frame(trip->decoder, &trip->outline.reading, i, trip->arena, &frame, &err));
        FUZZ_CHECK(column_number(&natoms, i) == (double)frame.natoms);
        check_frame(&frame, &trip->outline.reading, trip->arena);
        read_alone(trip, view_after(bytes_view(&trip->returned), start), &frame);
    }
    struct view packed;
    FUZZ_MUST(columns_finish(trip->columns, &packed, &err));
    FUZZ_CHECK(view_equals(packed, group->columns));
}

static bool encode_piece(struct trip *trip, const struct text_piece *piece, struct view text)
{
    struct error err;
    struct encoded_group group;
    /* Digits in the padding would be taken for part of a number by a parser that strayed. */
    char *copy = fuzz_alloc(trip->arena, piece->bytes + GROUP_TEXT_PADDING);
    memcpy(copy, text.data + piece->offset, piece->bytes);
    memset(copy + piece->bytes, '7', GROUP_TEXT_PADDING);
    for (struct view rest = {copy, piece->bytes}; rest.size;
         rest = view_after(rest, group.text_bytes)) {
        if (!fuzz_accepted(group_encode(trip->encoder, &trip->outline.reading, rest,
                                        piece->first_line, &group, &err),
                           STATUS_BAD_FILE, &err))
            return false;
        decode_group(trip, &group);
    }
    return true;
}

static bool store_and_read(struct trip *trip, struct view text, enum frame_format_id format)
{
    struct error err;
    struct frame_scan_request request = {fuzz_file(trip->arena, text), text.size, format};
    bool accepted =
        fuzz_accepted(frame_scan_file(&request, &trip->outline, &err), STATUS_BAD_FILE, &err);
    const struct text_piece *pieces = (const struct text_piece *)trip->outline.pieces.data;
    bytes_put_view(&trip->returned, bytes_view(&trip->outline.head));
    for (size_t i = 0; i < trip->outline.pieces.size / sizeof *pieces; i++)
        if (!encode_piece(trip, &pieces[i], text))
            return false;
    bytes_put_view(&trip->returned, bytes_view(&trip->outline.tail));
    FUZZ_CHECK(!accepted || trip->frames == trip->outline.frames);
    return accepted;
}

static bool recode(unsigned encoding, bool restores, struct view text, struct bytes *out)
{
    struct error err;
    struct recoder recoder = {.encoding = encoding, .restores = restores};
    bool is_whole =
        fuzz_accepted(recoder_convert(&recoder, text, out, &err), STATUS_BAD_FILE, &err) &&
        !recoder.pending.size;
    recoder_close(&recoder);
    return is_whole;
}

bool check_round_trip(struct view file, enum frame_format_id format, struct arena *arena)
{
    struct error err;
    struct trip trip = {arena};
    struct bytes text = {0}, restored = {0};
    enum frame_format_id guessed;
    unsigned encoding = encoding_of(file);
    FUZZ_MUST(group_encoder_open(&trip.encoder, &err));
    FUZZ_MUST(group_decoder_open(&trip.decoder, &err));
    FUZZ_MUST(columns_builder_open(&trip.columns, &err));
    fuzz_accepted(frame_format_guess(file, &guessed, &err), STATUS_BAD_FILE, &err);
    bool accepted =
        recode(encoding, false, file, &text) && store_and_read(&trip, bytes_view(&text), format);
    if (accepted) {
        FUZZ_CHECK(recode(encoding, true, bytes_view(&trip.returned), &restored));
        FUZZ_CHECK(view_equals(bytes_view(&restored), file));
    }
    bytes_close(&text);
    bytes_close(&restored);
    bytes_close(&trip.returned);
    file_outline_close(&trip.outline);
    group_encoder_close(trip.encoder);
    group_decoder_close(trip.decoder);
    columns_builder_close(trip.columns);
    return accepted;
}
