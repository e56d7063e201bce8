/* Packs a table for a frame's record, and unpacks it. */
#include "store/frames/codec/row_table_pack.h"

/* A column in a layout: a bit for each part of the form that has a list, then the other parts. */
enum { COLUMN_LAYOUT_BYTES = 1 + sizeof(union decimal_form) };

bool row_table_matches(const struct row_table *table, const struct row_table *reference)
{
    return reference && reference->rows == table->rows &&
           reference->column_count == table->column_count;
}

static void describe_column(const struct row_table_column *column, size_t rows, char *layout)
{
    union decimal_form steady = rows ? *row_table_column_form(column, 0) : column->form;
    union decimal_form differences = {0};
    unsigned varying = 0;
    for (size_t row = 1; column->forms && row < rows; row++)
        for (size_t part = 0; part < FORM_PARTS; part++)
            differences.parts[part] |= column->forms[row].parts[part] ^ steady.parts[part];
    for (size_t part = 0; column->forms && part < FORM_PARTS; part++)
        if (differences.parts[part]) {
            varying |= 1U << part;
            steady.parts[part] = 0;
        }
    layout[0] = (char)varying;
    memcpy(layout + 1, &steady, sizeof steady);
}

static enum status pack_forms(const struct row_table_column *column, size_t rows, unsigned varying,
                              struct arena *arena, struct bytes *out, struct error *err)
{
    int64_t *list = arena_alloc(arena, rows * sizeof *list);
    if (!list)
        return error_no_memory(err);
    for (size_t part = 0; part < FORM_PARTS; part++) {
        if (!(varying >> part & 1))
            continue;
        for (size_t row = 0; row < rows; row++)
            list[row] = column->forms[row].parts[part];
        bitpack_encode(list, rows, NULL, out);
    }
    return STATUS_OK;
}

enum status row_table_pack(const struct row_table *table, const struct row_table *reference,
                           struct row_table_dictionaries *dictionaries, struct arena *arena,
                           struct bytes *out, struct error *err)
{
    size_t size = table->column_count * COLUMN_LAYOUT_BYTES;
    char *layout = arena_alloc(arena, size);
    if (!layout)
        return error_no_memory(err);
    for (size_t i = 0; i < table->column_count; i++)
        describe_column(&table->columns[i], table->rows, layout + i * COLUMN_LAYOUT_BYTES);
    bytes_put_varint(out, table->literal_bytes);
    bytes_put_varint(out, table->rows);
    bytes_put_varint(out, dictionary_add(&dictionaries->layouts, (struct view){layout, size}));

    bool matches = row_table_matches(table, reference);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct row_table_column *column = &table->columns[i];
        bitpack_encode(column->values, table->rows, matches ? reference->columns[i].values : NULL,
                       out);
        unsigned varying = (unsigned char)layout[i * COLUMN_LAYOUT_BYTES];
        if (varying)
            TRY(pack_forms(column, table->rows, varying, arena, out, err));
    }
    return dictionary_status(&dictionaries->layouts, err);
}

static enum status unpack_forms(struct row_table_source *source, size_t stored_rows,
                                struct list_part part, unsigned varying,
                                struct row_table_column *column, struct error *err)
{
    size_t rows = part.count;
    int64_t *list = arena_alloc(source->arena, rows * sizeof *list);
    column->forms = arena_alloc(source->arena, rows * sizeof *column->forms);
    if (!list || !column->forms)
        return error_no_memory(err);
    for (size_t row = 0; row < rows; row++)
        column->forms[row] = column->form;
    for (size_t i = 0; i < FORM_PARTS; i++) {
        if (!(varying >> i & 1))
            continue;
        bitpack_decode_part(&source->in, stored_rows, part, NULL, list);
        for (size_t row = 0; row < rows && !source->in.failed; row++)
            column->forms[row].parts[i] = (int16_t)list[row];
    }
    for (size_t row = 0; row < rows; row++)
        source->in.failed |= !decimal_form_is_valid(&column->forms[row]);
    return STATUS_OK;
}

enum status row_table_unpack(struct row_table_source *source, const struct row_table *reference,
                             struct row_table *table, struct error *err)
{
    struct reader *in = &source->in;
    *table = (struct row_table){.words = &source->dictionaries->words};
    table->literal_bytes = reader_varint(in);
    size_t rows = reader_varint(in);
    struct list_part part = source->part ? *source->part : (struct list_part){0, rows};
    in->failed |= part.first > rows || part.count > rows - part.first;
    table->rows = part.count;
    struct view layout = dictionary_get(&source->dictionaries->layouts, reader_varint(in));
    table->column_count = layout.size / COLUMN_LAYOUT_BYTES;
    size_t cells;
    in->failed |=
        __builtin_mul_overflow(table->rows ? table->rows : 1, table->column_count, &cells) ||
        !cells || __builtin_sub_overflow(source->cells_left, cells, &source->cells_left);
    TRY(reader_status(in, "a table of a stored frame", err));

    table->columns = arena_alloc(source->arena, table->column_count * sizeof *table->columns);
    int64_t *values = arena_alloc(source->arena, cells * sizeof *values);
    if (!table->columns || !values)
        return error_no_memory(err);
    bool matches = table->rows == rows && row_table_matches(table, reference);
    for (size_t i = 0; i < table->column_count && !in->failed; i++) {
        struct row_table_column *column = &table->columns[i];
        const char *entry = layout.data + i * COLUMN_LAYOUT_BYTES;
        *column = (struct row_table_column){.values = values + i * table->rows};
        memcpy(&column->form, entry + 1, sizeof column->form);
        in->failed |= !decimal_form_is_valid(&column->form);
        bitpack_decode_part(in, rows, part, matches ? reference->columns[i].values : NULL,
                            column->values);
        if (entry[0])
            TRY(unpack_forms(source, rows, part, (unsigned char)entry[0], column, err));
    }
    return reader_status(in, "a column of a stored frame", err);
}
