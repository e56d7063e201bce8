/* Makes a stored group of text. The format's reader parses each frame into tables, which are
 * packed into a record for that frame. The literal lines and the dictionaries of all frames make
 * the template, which zstd compresses. Small frames of one table each are joined instead: their
 * rows share records, and their literal lines make a table too. */
#include "store/frames/codec/columns.h"
#include "store/frames/codec/group_layout.h"
#include "store/frames/codec/joined_table.h"
#include "store/frames/codec/literal_table.h"
#include "store/frames/codec/row_table_pack.h"
#include "store/frames/text/text_faults.h"

#include <assert.h>
#include <stdlib.h>
#include <zstd.h>

/* The lower level makes no Huffman table, which takes longer to read than a short template does. */
enum { TEMPLATE_LEVEL = 1, SHORT_TEMPLATE_LEVEL = -1, SHORT_TEMPLATE_BYTES = 2048 };
enum { SMALL_GROUP_BYTES = 128 << 10 };
enum { JOINED_MIN_FRAMES = 8, JOINED_FRAME_CELLS = 4096, JOINED_RECORD_ROWS = 200 };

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
    uint32_t record_ends[GROUP_MAX_FRAMES + 1];
    struct format_memory memory;
    struct joined_table joined;
    bool is_joining; /* the frames so far are in `joined`, and have no records yet */
    int64_t index[INDEX_LISTS][GROUP_MAX_FRAMES];
    struct view texts[GROUP_MAX_FRAMES];
    size_t bytes_before_rows[GROUP_MAX_FRAMES];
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
    joined_table_close(&encoder->joined);
    arena_close(&encoder->memory.arena);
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
    format_memory_forget(&encoder->memory);
    arena_reset(&encoder->first_arena);
    bytes_clear(&encoder->literals);
    bytes_clear(&encoder->records);
    encoder->reference = NULL;
    encoder->inexact = encoder->is_joining = false;
}

static enum status end_record(struct group_encoder *encoder, size_t number, struct error *err)
{
    bytes_put_u64(&encoder->records, 0);
    encoder->record_ends[number] = (uint32_t)encoder->records.size;
    return bytes_status(&encoder->records, err);
}

/* `tables` are those that lie in `text`. With none, the whole frame is literal. */
static enum status add_record(struct group_encoder *encoder, size_t index, struct view text,
                              const struct row_table *tables, struct error *err)
{
    struct bytes *out = &encoder->records;
    size_t literal_start = encoder->literals.size, table_count = 0;
    bool refers = false;
    struct view rest = text;
    const struct row_table *first = index ? encoder->reference : NULL, *reference = first;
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
    reference = first;
    for (const struct row_table *table = tables; table; table = table->next) {
        TRY(row_table_pack(table, reference, &encoder->dictionaries, &encoder->arena, out, err));
        reference = reference ? reference->next : NULL;
    }
    TRY(bytes_status(&encoder->literals, err));
    return end_record(encoder, index, err);
}

static bool can_join(const struct group_encoder *encoder, size_t index,
                     const struct row_table *table)
{
    return (!index || encoder->is_joining) && table && !table->next && !table->inexact &&
           encoder->texts[index].size <= SMALL_GROUP_BYTES &&
           table->column_count <= JOINED_MAX_COLUMNS &&
           table->rows * table->column_count <= JOINED_FRAME_CELLS &&
           (!index || table->column_count == encoder->joined.table.column_count);
}

static enum status join_frame(struct group_encoder *encoder, size_t index,
                              const struct row_table *table, struct error *err)
{
    size_t size = encoder->texts[index].size;
    if (!index)
        joined_table_start(&encoder->joined, table->column_count);
    encoder->is_joining = true;
    encoder->bytes_before_rows[index] = table->literal_bytes;
    encoder->index[INDEX_TEXT_BYTES][index] = (int64_t)size;
    encoder->index[INDEX_ROWS][index] = (int64_t)table->rows;
    encoder->index[INDEX_BYTES_AFTER_ROWS][index] =
        (int64_t)(size - table->literal_bytes - table->text_bytes);
    return joined_table_add(&encoder->joined, table, err);
}

/* Gives each of the frames that were joined a record of its own. */
static enum status stop_joining(struct group_encoder *encoder, size_t frames, struct error *err)
{
    struct list_part rows = {0};
    struct table_slice slice;
    for (size_t i = 0; encoder->is_joining && i < frames; i++, rows.first += rows.count) {
        rows.count = (size_t)encoder->index[INDEX_ROWS][i];
        joined_table_slice(&encoder->joined, rows, &slice);
        slice.table.literal_bytes = encoder->bytes_before_rows[i];
        slice.table.text_bytes = encoder->texts[i].size - slice.table.literal_bytes -
                                 (size_t)encoder->index[INDEX_BYTES_AFTER_ROWS][i];
        TRY(add_record(encoder, i, encoder->texts[i], &slice.table, err));
    }
    encoder->is_joining = false;
    return STATUS_OK;
}

static enum status build_literal_table(struct group_encoder *encoder, size_t frames,
                                       struct row_table *table, struct error *err)
{
    struct view literals[GROUP_MAX_FRAMES];
    for (size_t i = 0; i < frames; i++) {
        struct view text = encoder->texts[i];
        size_t before = encoder->bytes_before_rows[i];
        size_t after = (size_t)encoder->index[INDEX_BYTES_AFTER_ROWS][i];
        literals[i] = (struct view){text.data, before + after};
        if (!after && text.data[before - 1] == '\n')
            continue;
        char *copy = arena_array(&encoder->arena, before + after + ROWS_PADDING, 1);
        if (!copy)
            return error_no_memory(err);
        memcpy(mempcpy(copy, text.data, before), text.data + text.size - after, after);
        literals[i].data = copy;
    }
    return literal_table_build(literals, frames, &encoder->dictionaries.words, &encoder->arena,
                               table, err);
}

/* Frames of one size may be steps of one system, and so are each stored against the first. */
static unsigned choose_shift(const struct group_encoder *encoder, size_t frames)
{
    const int64_t *rows = encoder->index[INDEX_ROWS];
    size_t alike = 0;
    unsigned shift = 0;
    for (size_t i = 0; i < frames; i++)
        alike += rows[i] == rows[0];
    while (2 * alike < frames && shift < GROUP_MAX_SHIFT &&
           encoder->joined.table.rows << shift < JOINED_RECORD_ROWS * frames)
        shift++;
    return shift;
}

static enum status add_joined_records(struct group_encoder *encoder,
                                      const struct row_table *literals, struct group_header *header,
                                      struct error *err)
{
    struct bytes *out = &encoder->records;
    unsigned shift = choose_shift(encoder, header->frames);
    header->method = (uint8_t)(GROUP_JOINED | shift << GROUP_METHOD_BITS);
    for (size_t list = 0; list < INDEX_LISTS; list++)
        bitpack_encode(encoder->index[list], header->frames, NULL, out);
    TRY(row_table_pack(literals, NULL, &encoder->dictionaries, &encoder->arena, out, err));
    TRY(end_record(encoder, 0, err));

    struct list_part rows = {0};
    struct table_slice slice;
    for (size_t i = 0, number = 1; i < header->frames; number++, rows.first += rows.count) {
        for (rows.count = 0; i < header->frames && i >> shift < number; i++)
            rows.count += (size_t)encoder->index[INDEX_ROWS][i];
        joined_table_slice(&encoder->joined, rows, &slice);
        TRY(row_table_pack(&slice.table, !shift && number > 1 ? encoder->reference : NULL,
                           &encoder->dictionaries, &encoder->arena, out, err));
        TRY(end_record(encoder, number, err));
    }
    return STATUS_OK;
}

static enum status finish_joining(struct group_encoder *encoder, struct group_header *header,
                                  struct error *err)
{
    struct row_table literals = {.inexact = true};
    if (encoder->is_joining && header->frames >= JOINED_MIN_FRAMES)
        TRY(build_literal_table(encoder, header->frames, &literals, err));
    return literals.inexact ? stop_joining(encoder, header->frames, err)
                            : add_joined_records(encoder, &literals, header, err);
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
        .guide = encoder->is_joining ? &encoder->joined.table : encoder->reference,
        .memory = &encoder->memory,
        .wants_members = true,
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
    encoder->texts[index] = text;
    if (can_join(encoder, index, cursor.first_table)) {
        TRY(join_frame(encoder, index, cursor.first_table, err));
    } else {
        TRY(stop_joining(encoder, index, err));
        TRY(add_record(encoder, index, text, cursor.first_table, err));
    }
    if (!index)
        encoder->reference = cursor.first_table;
    group->frames++;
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

static enum status restart_as_text(struct group_encoder *encoder, size_t frames, struct error *err)
{
    forget_frames(encoder);
    for (size_t i = 0; i < frames; i++)
        TRY(add_record(encoder, i, encoder->texts[i], NULL, err));
    return build_template(encoder, err);
}

static enum status put_template(struct group_encoder *encoder, struct error *err)
{
    struct view template = bytes_view(&encoder->template);
    size_t bound = ZSTD_compressBound(template.size);
    char *room = bytes_reserve(&encoder->stored, bound);
    if (!room)
        return error_no_memory(err);
    size_t size = ZSTD_compressCCtx(encoder->zstd, room, bound, template.data, template.size,
                                    template.size < SHORT_TEMPLATE_BYTES && encoder->is_joining
                                        ? SHORT_TEMPLATE_LEVEL
                                        : TEMPLATE_LEVEL);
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
    size_t records = group_record_count(&header);
    bytes_clear(out);
    bytes_put(out, &header, sizeof header);
    bytes_put(out, encoder->record_ends, records * sizeof *encoder->record_ends);
    size_t template_at = out->size;
    TRY(put_template(encoder, err));
    header.template_bytes = (uint32_t)encoder->template.size;
    header.stored_template_bytes = (uint32_t)(out->size - template_at);
    memcpy(out->data, &header, sizeof header);
    bytes_put_u64(out, group_checksum(key, 0, bytes_view(out)));

    for (size_t i = 0, start = 0; i < records; start = encoder->record_ends[i++]) {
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
    /* First, so that the species get neighbouring numbers. */
    dictionary_add(&encoder->dictionaries.words, view_of("\n"));
    do
        TRY(add_frame(encoder, format, reading, view_after(text, group->text_bytes),
                      first_line + group->lines, group, err));
    while (group->text_bytes < text.size && !group_is_full(group->frames, group->text_bytes));
    text.size = group->text_bytes;
    group->key = hash_of(text);

    struct group_header header = {GROUP_VERSION, (uint8_t)reading->format, GROUP_COLUMNS,
                                  (uint8_t)group->frames};
    TRY(finish_joining(encoder, &header, err));
    TRY(build_template(encoder, err));
    if (encoder->inexact || encoder->template.size + encoder->records.size > text.size ||
        text_is_much_smaller(encoder, text, group->frames)) {
        header.method = GROUP_TEXT;
        TRY(restart_as_text(encoder, group->frames, err));
    }
    TRY(assemble(encoder, header, group->key, err));
    group->stored = bytes_view(&encoder->stored);
    return columns_finish(encoder->columns, &group->columns, err);
}
