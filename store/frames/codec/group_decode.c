/* Gives back one frame of a stored group. For text, it prints the frame's tables between its
 * literal lines. For arrays, it runs the format's reader over those lines, with the tables in
 * place of the rows. */
#include "store/frames/codec/bitpack.h"
#include "store/frames/codec/group_layout.h"
#include "store/frames/codec/row_table_pack.h"

#include <stdlib.h>
#include <zstd.h>

_Static_assert(BITPACK_PADDING <= sizeof(uint64_t),
               "a record's checksum pads its last packed list");

/* A table of no rows still has columns, so a frame may have a few more cells than bytes. */
enum { SPARE_CELLS = 4096 };

struct group_decoder {
    ZSTD_DCtx *zstd;
    struct hash key;
    struct group_header header; /* it has no frames unless a group is loaded */
    const struct frame_format *format;
    const char *record_ends;
    struct view records;
    struct bytes template;
    struct view literals;
    struct row_table_dictionaries dictionaries;
    struct arena first_arena;
    const struct row_table *reference; /* the first frame's tables, once a frame has needed them */
    struct arena arena;
    size_t checked_record; /* the latest to pass its checksum, or SIZE_MAX */
    /* Of a joined group. */
    int64_t index[INDEX_LISTS][GROUP_MAX_FRAMES];
    struct view literal_table;
    struct bytes literal; /* of the latest frame */
    /* It outlives a group, since the frames of a shuffled batch are alike. */
    struct format_memory memory;
    struct read_settings memory_reading;
};

struct frame_record {
    size_t text_bytes;
    struct view literal;
    struct row_table *tables;
};

enum status group_decoder_open(struct group_decoder **decoder, struct error *err)
{
    *decoder = calloc(1, sizeof **decoder);
    return *decoder ? STATUS_OK : error_no_memory(err);
}

void group_decoder_close(struct group_decoder *decoder)
{
    if (!decoder)
        return;
    ZSTD_freeDCtx(decoder->zstd);
    bytes_close(&decoder->template);
    bytes_close(&decoder->literal);
    arena_close(&decoder->memory.arena);
    dictionary_close(&decoder->dictionaries.words);
    dictionary_close(&decoder->dictionaries.layouts);
    arena_close(&decoder->first_arena);
    arena_close(&decoder->arena);
    free(decoder);
}

static enum status fail_damaged(const struct group_decoder *decoder, const char *cause,
                                struct error *err)
{
    char hex[HASH_HEX_SIZE];
    hash_to_hex(decoder->key, hex);
    return error_set(err, STATUS_DAMAGED, "group %s is damaged: %s; ingest its file again", hex,
                     cause);
}

static enum status unpack_template(struct group_decoder *decoder, struct view stored, size_t size,
                                   struct error *err)
{
    bool is_raw = stored.size == size;
    if (size > GROUP_MAX_TEMPLATE ||
        (!is_raw && ZSTD_getFrameContentSize(stored.data, stored.size) != size))
        return fail_damaged(decoder, "its template has the wrong size", err);
    struct reader in = {.rest = stored};
    if (!is_raw) {
        bytes_clear(&decoder->template);
        char *room = bytes_reserve(&decoder->template, size);
        if (!room || (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx())))
            return error_no_memory(err);
        if (ZSTD_decompressDCtx(decoder->zstd, room, size, stored.data, stored.size) != size)
            return fail_damaged(decoder, "its template does not decompress", err);
        in.rest = (struct view){room, size};
    }
    dictionary_decode(&in, &decoder->dictionaries.words);
    dictionary_decode(&in, &decoder->dictionaries.layouts);
    if (in.failed)
        return fail_damaged(decoder, "its dictionaries are malformed", err);
    decoder->literals = in.rest;
    TRY(dictionary_status(&decoder->dictionaries.words, err));
    return dictionary_status(&decoder->dictionaries.layouts, err);
}

static size_t record_end(const struct group_decoder *decoder, size_t index)
{
    uint32_t end;
    memcpy(&end, decoder->record_ends + index * sizeof end, sizeof end);
    return end;
}

static enum status find_record(struct group_decoder *decoder, size_t number, struct reader *in,
                               struct error *err)
{
    size_t start = number ? record_end(decoder, number - 1) : 0, end = record_end(decoder, number);
    uint64_t checksum;
    if (end > decoder->records.size || start + sizeof checksum > end)
        return fail_damaged(decoder, "a frame lies outside it", err);
    *in = (struct reader){{decoder->records.data + start, end - start - sizeof checksum}};
    memcpy(&checksum, in->rest.data + in->rest.size, sizeof checksum);
    if (number != decoder->checked_record &&
        checksum != group_checksum(decoder->key, number + 1, in->rest))
        return fail_damaged(decoder, "a frame fails its checksum", err);
    decoder->checked_record = number;
    return STATUS_OK;
}

static enum status unpack_index(struct group_decoder *decoder, size_t frames, struct error *err)
{
    struct reader in;
    TRY(find_record(decoder, 0, &in, err));
    for (size_t list = 0; list < INDEX_LISTS && !in.failed; list++) {
        uint64_t any = 0;
        bitpack_decode(&in, frames, NULL, decoder->index[list]);
        for (size_t i = 0; i < frames && !in.failed; i++)
            any |= (uint64_t)decoder->index[list][i];
        in.failed |= any >= FRAME_MAX_BYTES;
    }
    decoder->literal_table = in.rest;
    return in.failed ? fail_damaged(decoder, "its index is malformed", err) : STATUS_OK;
}

enum status group_load(struct group_decoder *decoder, struct hash key, struct view stored,
                       struct error *err)
{
    decoder->key = key;
    decoder->header.frames = 0;
    decoder->reference = NULL;
    decoder->checked_record = SIZE_MAX;

    struct reader in = {.rest = stored};
    struct group_header header = {0};
    reader_copy(&in, &header, sizeof header);
    size_t records = group_record_count(&header);
    decoder->record_ends = reader_take(&in, records * sizeof(uint32_t)).data;
    struct view template = reader_take(&in, header.stored_template_bytes);
    struct view checked = {stored.data, stored.size - in.rest.size};
    if (reader_u64(&in) != group_checksum(key, 0, checked) || in.failed)
        return fail_damaged(decoder, "its header fails its checksum", err);
    if (header.version != GROUP_VERSION)
        return error_set(err, STATUS_DAMAGED,
                         "a group has format version %d, but this slabd reads version %d",
                         header.version, GROUP_VERSION);
    decoder->records = in.rest;
    if (!header.frames || header.frames > GROUP_MAX_FRAMES ||
        (header.method > GROUP_TEXT && group_method_of(&header) != GROUP_JOINED) ||
        record_end(decoder, records - 1) != in.rest.size ||
        frame_format_find(header.format, &decoder->format, err) != STATUS_OK)
        return fail_damaged(decoder, "its header does not describe it", err);
    TRY(unpack_template(decoder, template, header.template_bytes, err));
    if (group_method_of(&header) == GROUP_JOINED)
        TRY(unpack_index(decoder, header.frames, err));
    decoder->header = header;
    return STATUS_OK;
}

size_t group_template_bytes(const struct group_decoder *decoder)
{
    return decoder->template.capacity;
}

uint64_t group_frame_bytes(const struct group_decoder *decoder, size_t index)
{
    struct reader in = {.rest = decoder->records};
    if (index >= decoder->header.frames)
        return 0;
    if (group_method_of(&decoder->header) == GROUP_JOINED)
        return (uint64_t)decoder->index[INDEX_TEXT_BYTES][index];
    reader_take(&in, index ? record_end(decoder, index - 1) : 0);
    uint64_t bytes = reader_varint(&in);
    return bytes <= FRAME_MAX_BYTES ? bytes : 0;
}

static enum status unpack_tables(struct row_table_source *source, uint64_t count,
                                 const struct row_table *reference, struct row_table **link,
                                 struct error *err)
{
    for (; count; count--, link = &(*link)->next) {
        *link = arena_alloc(source->arena, sizeof **link);
        if (!*link)
            return error_no_memory(err);
        TRY(row_table_unpack(source, reference, *link, err));
        reference = reference ? reference->next : NULL;
    }
    return STATUS_OK;
}

static enum status read_record(struct group_decoder *decoder, size_t index, struct arena *arena,
                               struct frame_record *record, struct error *err);

static enum status need_reference(struct group_decoder *decoder, struct error *err)
{
    struct frame_record first = {0};
    if (decoder->reference)
        return STATUS_OK;
    TRY(read_record(decoder, 0, &decoder->first_arena, &first, err));
    decoder->reference = first.tables;
    return STATUS_OK;
}

static enum status read_own_record(struct group_decoder *decoder, size_t index, struct arena *arena,
                                   struct frame_record *record, struct error *err)
{
    struct row_table_source source = {.dictionaries = &decoder->dictionaries, .arena = arena};
    TRY(find_record(decoder, index, &source.in, err));
    *record = (struct frame_record){.text_bytes = reader_varint(&source.in)};
    struct reader literals = {.rest = decoder->literals};
    reader_take(&literals, reader_varint(&source.in));
    record->literal = reader_take(&literals, reader_varint(&source.in));
    uint64_t tables = reader_varint(&source.in);
    bool refers = tables % 2;
    if (source.in.failed || literals.failed || record->text_bytes > FRAME_MAX_BYTES ||
        (refers && !index))
        return fail_damaged(decoder, "a frame's record is malformed", err);

    if (refers)
        TRY(need_reference(decoder, err));
    arena_reset(arena);
    source.cells_left = record->text_bytes + SPARE_CELLS;
    enum status status = unpack_tables(&source, tables / 2, refers ? decoder->reference : NULL,
                                       &record->tables, err);
    return status == STATUS_DAMAGED ? fail_damaged(decoder, "a table is malformed", err) : status;
}

static enum status read_joined(struct group_decoder *decoder, size_t index, struct arena *arena,
                               struct frame_record *record, struct error *err)
{
    const int64_t *counts = decoder->index[INDEX_ROWS];
    unsigned shift = group_shift_of(&decoder->header);
    bool refers = !shift && index && counts[index] == counts[0];
    struct list_part rows = {0, (size_t)counts[index]};
    for (size_t i = index >> shift << shift; i < index; i++)
        rows.first += (size_t)counts[i];
    if (refers)
        TRY(need_reference(decoder, err));
    arena_reset(arena);
    *record = (struct frame_record){(size_t)decoder->index[INDEX_TEXT_BYTES][index]};
    struct row_table_source source = {.dictionaries = &decoder->dictionaries,
                                      .arena = arena,
                                      .cells_left = record->text_bytes + SPARE_CELLS,
                                      .part = &rows};
    struct row_table literal;
    TRY(find_record(decoder, 1 + (index >> shift), &source.in, err));
    enum status status =
        unpack_tables(&source, 1, refers ? decoder->reference : NULL, &record->tables, err);
    source.in.rest = decoder->literal_table;
    source.part = &(struct list_part){index, 1};
    if (status == STATUS_OK)
        status = row_table_unpack(&source, NULL, &literal, err);
    if (status != STATUS_OK)
        return status == STATUS_DAMAGED ? fail_damaged(decoder, "a table is malformed", err)
                                        : status;

    size_t after = (size_t)decoder->index[INDEX_BYTES_AFTER_ROWS][index];
    bytes_clear(&decoder->literal);
    bool fits = row_table_print(&literal, record->text_bytes, &decoder->literal);
    TRY(bytes_status(&decoder->literal, err));
    if (!fits || after > decoder->literal.size)
        return fail_damaged(decoder, "a frame's text has the wrong length", err);
    record->literal = bytes_view(&decoder->literal);
    record->tables->literal_bytes = record->literal.size - after;
    return STATUS_OK;
}

/* The record lasts until `arena` is next used, or the next record is read. */
static enum status read_record(struct group_decoder *decoder, size_t index, struct arena *arena,
                               struct frame_record *record, struct error *err)
{
    if (index >= decoder->header.frames)
        return fail_damaged(decoder, "it has fewer frames than its trajectory says", err);
    return group_method_of(&decoder->header) == GROUP_JOINED
               ? read_joined(decoder, index, arena, record, err)
               : read_own_record(decoder, index, arena, record, err);
}

static bool print_record(const struct frame_record *record, struct bytes *text)
{
    size_t end = text->size + record->text_bytes;
    struct reader literal = {.rest = record->literal};
    for (const struct row_table *table = record->tables; table; table = table->next) {
        bytes_put_view(text, reader_take(&literal, table->literal_bytes));
        if (!row_table_print(table, end, text))
            return false;
    }
    bytes_put_view(text, literal.rest);
    return !literal.failed && text->size == end;
}

enum status group_frame_text(struct group_decoder *decoder, size_t index, struct bytes *text,
                             struct error *err)
{
    struct frame_record record;
    TRY(read_record(decoder, index, &decoder->arena, &record, err));
    size_t start = text->size;
    bool is_whole = print_record(&record, text);
    TRY(bytes_status(text, err));
    if (is_whole)
        return STATUS_OK;
    text->size = start;
    return fail_damaged(decoder, "a frame's text has the wrong length", err);
}

enum status group_frame(struct group_decoder *decoder, const struct read_settings *reading,
                        size_t index, struct arena *arena, struct frame *frame, struct error *err)
{
    struct frame_record record;
    TRY(read_record(decoder, index, &decoder->arena, &record, err));
    /* The frame views its literal text, and must outlive the loaded group. */
    char *literal = arena_alloc(arena, record.literal.size + ROWS_PADDING);
    if (!literal)
        return error_no_memory(err);
    memset(literal + record.literal.size, 0, ROWS_PADDING);
    if (record.literal.size)
        memcpy(literal, record.literal.data, record.literal.size);

    if (decoder->memory_reading.format != reading->format ||
        !read_options_equal(&decoder->memory_reading.options, &reading->options)) {
        format_memory_forget(&decoder->memory);
        decoder->memory_reading = *reading;
    }
    if (decoder->header.method == GROUP_TEXT)
        dictionary_clear(&decoder->dictionaries.words);
    struct text_cursor cursor = {
        .source = decoder->header.method == GROUP_TEXT ? ROWS_PARSED : ROWS_STORED,
        .rest = {literal, record.literal.size},
        .arena = arena,
        .words = &decoder->dictionaries.words,
        .guide = record.tables,
        .memory = &decoder->memory,
    };
    enum status status = decoder->format->read(&cursor, reading, frame, err);
    if (status == STATUS_BAD_FILE || status == STATUS_DAMAGED)
        return fail_damaged(decoder, err->message, err);
    return status;
}
