/* Takes a frame's lines, and its rows in each of the three ways: skipped, parsed or stored. */
#include "store/frames/text/text_cursor.h"

#include <assert.h>
#include <stdio.h>

bool text_cursor_take_line(struct text_cursor *cursor, struct view *line)
{
    struct view rest = cursor->rest;
    const char *newline = rest.size ? memchr(rest.data, '\n', rest.size) : NULL;
    size_t size = newline ? (size_t)(newline - rest.data) + 1 : rest.size;
    cursor->touched_end |= !newline;
    *line = view_of("");
    if (!size)
        return false;
    *line = view_trim((struct view){rest.data, size});
    cursor->rest = view_after(rest, size);
    cursor->line++;
    cursor->literal_bytes += size;
    cursor->unterminated = !newline;
    return true;
}

enum status text_cursor_line(struct text_cursor *cursor, const char *what, struct view *line,
                             struct error *err)
{
    if (text_cursor_take_line(cursor, line))
        return STATUS_OK;
    cursor->cut = true;
    return error_at_line(err, cursor->line + 1, "the file ends where %s should be", what);
}

size_t text_cursor_peek(struct text_cursor *cursor, struct view *lines, size_t count)
{
    struct text_cursor ahead = {.rest = cursor->rest};
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += text_cursor_take_line(&ahead, &lines[i]);
    cursor->touched_end |= ahead.touched_end;
    return found;
}

static enum status skip_rows(struct text_cursor *cursor, size_t count,
                             const struct row_shape *shape, struct error *err)
{
    size_t found = rows_skip(&cursor->rest, count);
    cursor->line += found;
    cursor->touched_end |= !cursor->rest.size;
    if (found == count)
        return STATUS_OK;
    cursor->cut = true;
    return error_at_line(err, cursor->line + 1, "the file ends inside the %s rows", shape->name);
}

static enum status parse_rows(struct text_cursor *cursor, size_t count,
                              const struct row_shape *shape, const struct row_table **result,
                              struct error *err)
{
    assert(cursor->arena && cursor->words);
    struct rows_request request = {
        .text = cursor->rest,
        .first_line = cursor->line + 1,
        .count = count,
        .shape = shape,
        .like = cursor->guide,
        .words = cursor->words,
        .arena = cursor->arena,
    };
    struct row_table *table = arena_alloc(cursor->arena, sizeof *table);
    if (!table)
        return error_no_memory(err);
    enum status status = rows_parse(&request, table, &cursor->cut, err);
    if (status != STATUS_OK && status != STATUS_BAD_FILE)
        return status;

    table->literal_bytes = cursor->literal_bytes;
    cursor->literal_bytes = 0;
    if (cursor->last_table)
        cursor->last_table->next = table;
    else
        cursor->first_table = table;
    cursor->last_table = table;
    *result = table;
    cursor->guide = cursor->guide ? cursor->guide->next : NULL;
    cursor->rest = view_after(cursor->rest, table->text_bytes);
    cursor->line += table->rows;
    return status;
}

static enum status take_stored_rows(struct text_cursor *cursor, size_t count,
                                    const struct row_shape *shape, const struct row_table **table,
                                    struct error *err)
{
    const struct row_table *next = cursor->guide;
    if (!next || next->rows != count || next->column_count != shape->count + 1)
        return error_set(err, STATUS_DAMAGED, "its tables do not match its header");
    *table = next;
    cursor->guide = next->next;
    cursor->line += count;
    return STATUS_OK;
}

enum status text_cursor_rows(struct text_cursor *cursor, size_t count,
                             const struct row_shape *shape, const struct row_table **table,
                             struct error *err)
{
    *table = NULL;
    if (cursor->source == ROWS_SKIPPED)
        return skip_rows(cursor, count, shape, err);
    if (cursor->source == ROWS_PARSED)
        return parse_rows(cursor, count, shape, table, err);
    return take_stored_rows(cursor, count, shape, table, err);
}

enum status text_cursor_add_hint(struct error *err, const char *hint)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "; %s", hint);
    return error_status(err);
}

bool line_take_token(struct view *line, struct view *token)
{
    size_t start = 0;
    while (start < line->size && is_blank(line->data[start]))
        start++;
    size_t end = start;
    while (end < line->size && !is_blank(line->data[end]))
        end++;
    *token = view_after((struct view){line->data, end}, start);
    *line = view_after(*line, end);
    return token->size > 0;
}
