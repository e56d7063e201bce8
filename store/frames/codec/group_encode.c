/* Makes a stored group of text. The format's reader parses each frame into tables, which are
 * packed into a record for that frame. The literal lines and the dictionaries of all frames make
 * the template, which zstd compresses. */
#include "store/frames/codec/columns.h"
#include "store/frames/codec/group_layout.h"
#include "store/frames/codec/row_table_pack.h"
#include "store/frames/text/text_faults.h"

#include <assert.h>
#include <stdlib.h>
#include <zstd.h>

enum { TEMPLATE_LEVEL = 1, SMALL_GROUP_BYTES = 128 << 10 };

struct group_encoder {
    ZSTD_CCtx *zstd;
    struct columns_builder *columns;
    struct row_table_dictionaries dictionaries;
    struct arena first_arena; /* the first frame, which the others refer to */
    struct arena arena;
    const struct row_table *reference;
    struct bytes literals;
    struct bytes records; /* each followed by room for its checksum */
    struct bytes template;
    struct bytes stored;
    uint32_t record_ends[GROUP_MAX_FRAMES];
    size_t frame_bytes[GROUP_MAX_FRAMES];
    bool inexact;
};

enum status group_encoder_open(struct group_encoder **encoder, struct error *err)
{
    struct group_encoder *opened = calloc(1, sizeof *opened);
    *encoder = NULL;
    if (!opened)
        return error_no_memory(err);
    opened->zstd = ZSTD_createCCtx();
    enum status status =
        opened->zstd ? columns_builder_open(&opened->columns, err) : error_no_memory(err);
    if (status == STATUS_OK)
        *encoder = opened;
    else
        group_encoder_close(opened);
    return status;
}

void group_encoder_close(struct group_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    columns_builder_close(encoder->columns);
    dictionary_close(&encoder->dictionaries.words);
    dictionary_close(&encoder->dictionaries.layouts);
    arena_close(&encoder->first_arena);
    arena_close(&encoder->arena);
    bytes_close(&encoder->literals);
    bytes_close(&encoder->records);
    bytes_close(&encoder->template);
    bytes_close(&encoder->stored);
    free(encoder);
}

static void forget_frames(struct group_encoder *encoder)
{
    dictionary_clear(&encoder->dictionaries.words);
    dictionary_clear(&encoder->dictionaries.layouts);
    arena_reset(&encoder->first_arena);
    bytes_clear(&encoder->literals);
    bytes_clear(&encoder->records);
    encoder->reference = NULL;
    encoder->inexact = false;
}

/* `tables` are those that lie in `text`. With none, the whole frame is literal. */
static enum status add_record(struct group_encoder *encoder, size_t index, struct view text,
                              const struct row_table *tables, struct error *err)
{
    struct bytes *out = &encoder->records;
    size_t literal_start = encoder->literals.size, table_count = 0;
    bool refers = false;
    struct view rest = text;
    const struct row_table *reference = encoder->reference;
    for (const struct row_table *table = tables; table; table = table->next, table_count++) {
        bytes_put(&encoder->literals, rest.data, table->literal_bytes);
        rest = view_after(rest, table->literal_bytes + table->text_bytes);
        encoder->inexact |= table->inexact;
        refers |= row_table_matches(table, reference);
        reference = reference ? reference->next : NULL;
    }
    bytes_put_view(&encoder->literals, rest);

    bytes_put_varint(out, text.size);
    bytes_put_varint(out, literal_start);
    bytes_put_varint(out, encoder->literals.size - literal_start);
    bytes_put_varint(out, 2 * table_count + refers); /* the low bit: it needs the first frame */
    reference = encoder->reference;
    for (const struct row_table *table = tables; table; table = table->next) {
        TRY(row_table_pack(table, reference, &encoder->dictionaries, &encoder->arena, out, err));
        reference = reference ? reference->next : NULL;
    }
    bytes_put_u64(out, 0);
    encoder->record_ends[index] = (uint32_t)out->size;
    TRY(bytes_status(&encoder->literals, err));
    return bytes_status(out, err);
}

static enum status add_frame(struct group_encoder *encoder, const struct frame_format *format,
                             const struct read_settings *reading, struct view rest,
                             uint64_t first_line, struct encoded_group *group, struct error *err)
{
    assert(group->frames < GROUP_MAX_FRAMES);
    size_t index = group->frames;
    arena_reset(&encoder->arena);
    struct text_cursor cursor = {
        .source = ROWS_PARSED,
        .rest = rest,
        .line = first_line - 1,
        .arena = index ? &encoder->arena : &encoder->first_arena,
        .words = &encoder->dictionaries.words,
        .guide = encoder->reference,
    };
    struct frame frame;
    if (format->read(&cursor, reading, &frame, err) != STATUS_OK)
        return text_faults_name_unseen(rest, first_line, err);
    struct view text = {rest.data, rest.size - cursor.rest.size};
    if (text.size > FRAME_MAX_BYTES)
        return error_at_line(err, first_line, "a frame may have at most %d MiB of text",
                             FRAME_MAX_BYTES >> 20);
    group->frame_hashes[index] = hash_of(text);
    TRY(columns_add(encoder->columns, &frame, group->frame_hashes[index], err));
    TRY(add_record(encoder, index, text, cursor.first_table, err));
    if (!index)
        encoder->reference = cursor.first_table;
    encoder->frame_bytes[group->frames++] = text.size;
    group->text_bytes += text.size;
    group->lines += cursor.line + 1 - first_line;
    return STATUS_OK;
}

static enum status build_template(struct group_encoder *encoder, struct error *err)
{
    bytes_clear(&encoder->template);
    dictionary_encode(&encoder->dictionaries.words, &encoder->template);
    dictionary_encode(&encoder->dictionaries.layouts, &encoder->template);
    bytes_put_view(&encoder->template, bytes_view(&encoder->literals));
    return bytes_status(&encoder->template, err);
}

static enum status restart_as_text(struct group_encoder *encoder, const char *text, size_t frames,
                                   struct error *err)
{
    forget_frames(encoder);
    for (size_t i = 0; i < frames; text += encoder->frame_bytes[i++])
        TRY(add_record(encoder, i, (struct view){text, encoder->frame_bytes[i]}, NULL, err));
    return build_template(encoder, err);
}

static enum status put_template(struct group_encoder *encoder, struct error *err)
{
    struct view template = bytes_view(&encoder->template);
    size_t bound = ZSTD_compressBound(template.size);
    char *room = bytes_reserve(&encoder->stored, bound);
    if (!room)
        return error_no_memory(err);
    size_t size =
        ZSTD_compressCCtx(encoder->zstd, room, bound, template.data, template.size, TEMPLATE_LEVEL);
    if (ZSTD_isError(size))
        return error_set(err, STATUS_NO_MEMORY, "zstd failed: %s", ZSTD_getErrorName(size));
    if (size < template.size)
        encoder->stored.size += size;
    else
        bytes_put_view(&encoder->stored, template);
    return STATUS_OK;
}

static enum status assemble(struct group_encoder *encoder, struct group_header header,
                            struct hash key, struct error *err)
{
    struct bytes *out = &encoder->stored;
    bytes_clear(out);
    bytes_put(out, &header, sizeof header);
    bytes_put(out, encoder->record_ends, header.frames * sizeof *encoder->record_ends);
    size_t template_at = out->size;
    TRY(put_template(encoder, err));
    header.template_bytes = (uint32_t)encoder->template.size;
    header.stored_template_bytes = (uint32_t)(out->size - template_at);
    memcpy(out->data, &header, sizeof header);
    bytes_put_u64(out, group_checksum(key, 0, bytes_view(out)));

    for (size_t i = 0, start = 0; i < header.frames; start = encoder->record_ends[i++]) {
        struct view record = {encoder->records.data + start,
                              encoder->record_ends[i] - start - sizeof(uint64_t)};
        bytes_put_view(out, record);
        bytes_put_u64(out, group_checksum(key, i + 1, record));
    }
    return bytes_status(out, err);
}

/* A perfect crystal repeats its numbers, which zstd sees and columns do not. Only a small group is
 * tried, since a frame stored as text costs the decompression of its whole group. */
static bool text_is_much_smaller(struct group_encoder *encoder, struct view text, size_t frames)
{
    size_t half = encoder->records.size / 2;
    if (frames == GROUP_MAX_FRAMES || text.size > SMALL_GROUP_BYTES)
        return false;
    char *room = arena_alloc(&encoder->arena, half);
    return room && !ZSTD_isError(ZSTD_compressCCtx(encoder->zstd, room, half, text.data, text.size,
                                                   TEMPLATE_LEVEL));
}

enum status group_encode(struct group_encoder *encoder, const struct read_settings *reading,
                         struct view text, uint64_t first_line, struct encoded_group *group,
                         struct error *err)
{
    const struct frame_format *format;
    TRY(frame_format_find(reading->format, &format, err));
    group->frames = group->text_bytes = group->lines = 0;
    forget_frames(encoder);
    columns_begin(encoder->columns);
    do
        TRY(add_frame(encoder, format, reading, view_after(text, group->text_bytes),
                      first_line + group->lines, group, err));
    while (group->text_bytes < text.size && !group_is_full(group->frames, group->text_bytes));
    text.size = group->text_bytes;
    group->key = hash_of(text);

    struct group_header header = {GROUP_VERSION, (uint8_t)reading->format, GROUP_COLUMNS,
                                  (uint8_t)group->frames};
    TRY(build_template(encoder, err));
    if (encoder->inexact || encoder->template.size + encoder->records.size > text.size ||
        text_is_much_smaller(encoder, text, group->frames)) {
        header.method = GROUP_TEXT;
        TRY(restart_as_text(encoder, text.data, group->frames, err));
    }
    TRY(assemble(encoder, header, group->key, err));
    group->stored = bytes_view(&encoder->stored);
    return columns_finish(encoder->columns, &group->columns, err);
}
