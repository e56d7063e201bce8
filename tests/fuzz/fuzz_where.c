/* A `where` parameter on each line. Tried on a small group, they must together match just the
 * frames that each matches alone, and a frame must match whichever others are tried with it. */
#include "store/frames/codec/group.h"
#include "store/frames/select/where.h"
#include "tests/fuzz/fuzz.h"

#define FRAMES                                                                                     \
    "3\nenergy=-14.2 step=1 name=water ok=T\nO 0 0 0\nH 1 0 0\nH 0 1 0\n"                          \
    "1\nLattice=\"3 3 3\" pbc=\"T T F\" step=two v=\"1 2\"\nCu 0 0 0\n"                            \
    "1\nProperties=species:S:1:pos:R:3:forces:R:3 step=F energy=0.5\nH 0 0 0 1 2 2\n"

static const char PADDED_FRAMES[sizeof FRAMES + GROUP_TEXT_PADDING] = FRAMES;

static void close_encoder(void *encoder)
{
    group_encoder_close(encoder);
}

static struct column_group make_group(struct arena *arena)
{
    struct error err;
    struct group_encoder *encoder;
    struct encoded_group encoded;
    struct read_settings reading = {FORMAT_XYZ, {.energy_key = "energy", .forces_key = "forces"}};
    struct column_group group = {.trajectory = view_of("runs/water")};
    FUZZ_MUST(group_encoder_open(&encoder, &err));
    FUZZ_MUST(arena_defer(arena, close_encoder, encoder, &err));
    FUZZ_MUST(group_encode(encoder, &reading, view_of(PADDED_FRAMES), 1, &encoded, &err));
    FUZZ_MUST(columns_unpack(encoded.columns, &group.columns, &err));
    return group;
}

static bool parse(struct view lines, struct where *where, struct arena *arena)
{
    struct error err;
    struct frame_key *keys;
    size_t count;
    for (struct view line; view_split(&lines, '\n', &line);) {
        fuzz_accepted(frame_key_parse_list(line, arena, &keys, &count, &err), STATUS_BAD_REQUEST,
                      &err);
        enum status status = where_add(where, line, arena, &err);
        if (where->count > WHERE_MOST_TERMS || !fuzz_accepted(status, STATUS_BAD_REQUEST, &err))
            return false;
    }
    return true;
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct where where = {0};
    if (!parse(input, &where, arena))
        return false;
    struct column_group group = make_group(arena);
    uint64_t all = columns_all(&group.columns), common = all;
    uint64_t matches = where_match(&where, &group, all);
    for (struct view line; view_split(&input, '\n', &line);) {
        struct where alone = {0};
        FUZZ_CHECK(parse(line, &alone, arena));
        common &= where_match(&alone, &group, all);
    }
    FUZZ_CHECK(matches == common);
    for (uint64_t frame = 1; frame & all; frame *= 2)
        FUZZ_CHECK(where_match(&where, &group, frame) == (matches & frame));
    FUZZ_CHECK(!matches || where_admits(&where, group.trajectory));
    return true;
}
