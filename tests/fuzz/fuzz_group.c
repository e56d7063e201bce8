/* A stored group. Its checksums are made good first, so that the damage reaches the decoder. */
#include "store/frames/codec/group_layout.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/text_checks.h"

static const struct hash KEY = {"any key will do"};

/* Writes the checksum that ends a part, if the part lies within the group. */
static void seal(char *group, size_t size, size_t part, size_t start, size_t end)
{
    uint64_t checksum;
    if (end > size || start + sizeof checksum > end)
        return;
    end -= sizeof checksum;
    checksum = group_checksum(KEY, part, (struct view){group + start, end - start});
    memcpy(group + end, &checksum, sizeof checksum);
}

static struct group_header seal_parts(char *group, size_t size)
{
    struct reader in = {{group, size}};
    struct group_header header = {0};
    reader_copy(&in, &header, sizeof header);
    size_t records = sizeof header + group_record_count(&header) * sizeof(uint32_t) +
                     header.stored_template_bytes + sizeof(uint64_t);
    seal(group, size, 0, 0, records);
    for (uint32_t frame = 0, start = 0, end = 0; frame < group_record_count(&header);
         frame++, start = end) {
        reader_copy(&in, &end, sizeof end);
        seal(group, size, frame + 1, records + start, records + end);
    }
    return header;
}

static bool read_frame(struct group_decoder *decoder, const struct read_settings *reading,
                       size_t index)
{
    struct error err;
    struct arena arena = {0};
    struct bytes text = {0};
    struct frame frame;
    bool has_text =
        fuzz_accepted(group_frame_text(decoder, index, &text, &err), STATUS_DAMAGED, &err);
    bool has_arrays = fuzz_accepted(group_frame(decoder, reading, index, &arena, &frame, &err),
                                    STATUS_DAMAGED, &err);
    if (has_arrays)
        check_frame(&frame, reading, &arena);
    bytes_close(&text);
    arena_close(&arena);
    return has_text && has_arrays;
}

bool fuzz_one(struct view input, struct arena *arena)
{
    struct error err;
    struct group_decoder *decoder;
    char *group = fuzz_alloc(arena, input.size);
    memcpy(group, input.data, input.size);
    struct group_header header = seal_parts(group, input.size);
    struct read_settings reading = {header.format,
                                    {.energy_key = "energy", .forces_key = "forces"}};
    FUZZ_MUST(group_decoder_open(&decoder, &err));
    bool is_loaded = fuzz_accepted(group_load(decoder, KEY, (struct view){group, input.size}, &err),
                                   STATUS_DAMAGED, &err);
    bool accepted = is_loaded;
    for (size_t frame = header.frames; is_loaded && frame > 0; frame--)
        accepted &= read_frame(decoder, &reading, frame - 1);
    group_decoder_close(decoder);
    return accepted;
}
