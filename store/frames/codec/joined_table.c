/* Appends rows to each column's values, and to its forms once they differ. */
#include "store/frames/codec/joined_table.h"

#include <assert.h>

void joined_table_close(struct joined_table *joined)
{
    for (size_t i = 0; i < JOINED_MAX_COLUMNS; i++) {
        bytes_close(&joined->values[i]);
        bytes_close(&joined->forms[i]);
    }
}

void joined_table_start(struct joined_table *joined, size_t column_count)
{
    assert(column_count <= JOINED_MAX_COLUMNS);
    joined->table = (struct row_table){.column_count = column_count, .columns = joined->columns};
    for (size_t i = 0; i < column_count; i++) {
        joined->columns[i] = (struct row_table_column){0};
        bytes_clear(&joined->values[i]);
        bytes_clear(&joined->forms[i]);
    }
}

static void put_forms(struct bytes *out, const struct row_table_column *column, size_t rows)
{
    union decimal_form *forms = (void *)bytes_reserve(out, rows * sizeof *forms);
    for (size_t row = 0; forms && row < rows; row++)
        forms[row] = *row_table_column_form(column, row);
    out->size += forms ? rows * sizeof *forms : 0;
}

enum status joined_table_add(struct joined_table *joined, const struct row_table *rows,
                             struct error *err)
{
    assert(rows->column_count == joined->table.column_count);
    size_t before = joined->table.rows;
    for (size_t i = 0; i < rows->column_count && rows->rows; i++) {
        const struct row_table_column *added = &rows->columns[i];
        struct row_table_column *column = &joined->columns[i];
        bytes_put(&joined->values[i], added->values, rows->rows * sizeof *added->values);
        TRY(bytes_status(&joined->values[i], err));
        column->values = (int64_t *)joined->values[i].data;
        if (column->forms || added->forms ||
            (before && !form_equals(&added->form, &column->form))) {
            if (!column->forms)
                put_forms(&joined->forms[i], column, before);
            put_forms(&joined->forms[i], added, rows->rows);
            TRY(bytes_status(&joined->forms[i], err));
            column->forms = (union decimal_form *)joined->forms[i].data;
        }
        column->form = added->form;
    }
    joined->table.rows += rows->rows;
    return STATUS_OK;
}

void joined_table_slice(const struct joined_table *joined, struct list_part rows,
                        struct table_slice *slice)
{
    slice->table = (struct row_table){
        .rows = rows.count, .column_count = joined->table.column_count, .columns = slice->columns};
    for (size_t i = 0; i < slice->table.column_count; i++) {
        struct row_table_column *column = &slice->columns[i];
        *column = joined->columns[i];
        if (column->values)
            column->values += rows.first;
        if (column->forms)
            column->forms += rows.first;
    }
}
