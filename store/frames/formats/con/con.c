/* Reads a CON frame: its header, its coordinates and its sections, and from those the frame's
 * arrays. */
#include "store/frames/formats/con/con.h"

#include "store/frames/elements.h"
#include "store/frames/formats/con/con_blocks.h"

#include <strings.h>

static bool contains(struct view text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

bool con_recognise(struct view start)
{
    struct text_cursor cursor = {.rest = start};
    struct view lines[4];
    if (text_cursor_peek(&cursor, lines, COUNT_OF(lines)) < 2 ||
        (!view_starts_with(lines[1], view_of("{")) &&
         view_contains_any_case(lines[1], "properties=")))
        return false;
    return con_count_numbers(lines[2], 4) == 3 || con_count_numbers(lines[3], 4) == 3 ||
           view_starts_with(lines[1], view_of("{\"con_spec_")) ||
           contains(start, "\nCoordinates of ");
}

static enum status gather_reals(struct arena *arena, const struct con_header *header,
                                const struct con_block *blocks, size_t natoms, size_t width,
                                enum quantity quantity, const double **values, struct error *err)
{
    double *out = arena_alloc(arena, natoms * width * sizeof *out);
    if (!out)
        return error_no_memory(err);
    *values = out;
    for (size_t type = 0; type < header->type_count; type++) {
        row_table_reals(blocks[type].table, 0, width, header->metadata.factors[quantity], out);
        out += header->counts[type] * width;
    }
    return STATUS_OK;
}

static void gather_ids(const struct row_table *table, size_t first_atom, uint64_t *ids)
{
    const struct row_table_column *column = &table->columns[CON_ID_COLUMN];
    memcpy(ids, column->values, table->rows * sizeof *ids);
    if (!column->forms && row_table_column_has(column, 0))
        return;
    for (size_t row = 0; row < table->rows; row++)
        if (!row_table_column_has(column, row))
            ids[row] = first_atom + row;
}

static enum status gather_atoms(struct arena *arena, const struct con_header *header,
                                const struct con_block *blocks, struct frame *frame,
                                struct error *err)
{
    size_t natoms = frame->natoms, atom = 0;
    struct view *symbols = arena_alloc(arena, natoms * sizeof *symbols);
    int32_t *numbers = arena_alloc(arena, natoms * sizeof *numbers);
    uint8_t *fixed = arena_alloc(arena, natoms);
    uint64_t *ids = arena_alloc(arena, natoms * sizeof *ids);
    double *masses = arena_alloc(arena, natoms * sizeof *masses);
    if (!symbols || !numbers || !fixed || !ids || !masses)
        return error_no_memory(err);

    int64_t flag_to_mask = header->metadata.version == 1 ? 7 : 1;
    for (size_t type = 0; type < header->type_count; type++) {
        const struct con_block *block = &blocks[type];
        const int64_t *flags = block->table->columns[CON_FLAG_COLUMN].values;
        int number = block->number;
        double mass = header->masses[type];
        struct view symbol = number ? view_of(element_symbol(number)) : block->symbol;
        gather_ids(block->table, atom, ids + atom);
        for (size_t row = 0, rows = block->table->rows; row < rows; row++, atom++) {
            symbols[atom] = symbol;
            numbers[atom] = number;
            masses[atom] = mass;
            fixed[atom] = (uint8_t)((flags[row] & 7) * flag_to_mask & 7);
        }
    }
    frame->symbols = symbols;
    frame->numbers = numbers;
    frame->fixed = fixed;
    frame->atom_ids = ids;
    frame->masses = masses;
    return gather_reals(arena, header, blocks, natoms, 3, QUANTITY_LENGTH, &frame->positions, err);
}

static enum status read_separator(struct text_cursor *cursor, const struct con_section *section,
                                  struct error *err)
{
    struct view line;
    if (text_cursor_line(cursor, "a section", &line, err) != STATUS_OK)
        return error_at_line(err, err->line, "the file ends before the declared section \"%.*s\"",
                             VIEW_ARGS(section->name));
    if (!line.size)
        return STATUS_OK;
    if (con_is_row(line))
        return con_fail_surplus_row(cursor->line, line, err);
    return error_at_line(
        err, cursor->line,
        "expected a blank line and the declared section \"%.*s\", but found \"%.*s\"",
        VIEW_ARGS(section->name), VIEW_ARGS(line));
}

static enum status read_sections(struct text_cursor *cursor, const struct con_header *header,
                                 const struct con_block *coordinates, struct frame *frame,
                                 struct error *err)
{
    const struct con_metadata *metadata = &header->metadata;
    struct atom_array *arrays =
        arena_alloc(cursor->arena, metadata->section_count * sizeof *arrays);
    if (!arrays)
        return error_no_memory(err);
    frame->arrays = arrays;
    for (size_t i = 0; i < metadata->section_count; i++) {
        const struct con_section *section = &metadata->sections[i];
        struct con_block *blocks;
        const double *values;
        TRY(read_separator(cursor, section, err));
        TRY(con_blocks_read(cursor, header, section, coordinates, &blocks, err));
        if (cursor->source == ROWS_SKIPPED)
            continue;
        TRY(gather_reals(cursor->arena, header, blocks, frame->natoms, section->width,
                         section->quantity, &values, err));
        if (section->quantity == QUANTITY_FORCE)
            frame->forces = values;
        else if (section->quantity == QUANTITY_VELOCITY)
            frame->velocities = values;
        else
            arrays[frame->array_count++] =
                (struct atom_array){section->name, ARRAY_REAL, section->width, values};
    }
    return STATUS_OK;
}

/* A blank line may also be the first of the next frame, whose third line is then its cell. Text
 * that stops before the label is taken as velocities if it has got as far as the right symbol. */
static bool velocities_follow(struct text_cursor *cursor, struct view first_symbol)
{
    struct view lines[3], symbol;
    if (!text_cursor_peek(cursor, lines, 1) || lines[0].size)
        return false;
    size_t count = text_cursor_peek(cursor, lines, 3);
    if (lines[2].size)
        return !strncasecmp(lines[2].data, "velocit", lines[2].size < 7 ? lines[2].size : 7);
    return count == 2 && line_take_token(&lines[1], &symbol) && view_equals(symbol, first_symbol);
}

/* A header that fails is often no header at all, but the rest of the frame before it. */
static enum status explain_bad_header(struct text_cursor *cursor, struct text_cursor start,
                                      struct error *err)
{
    struct view lines[3], word;
    if (err->status != STATUS_BAD_FILE || !start.line)
        return error_status(err);
    text_cursor_peek(&start, lines, COUNT_OF(lines));
    cursor->touched_end |= start.touched_end;
    if (con_is_row(lines[0])) {
        cursor->cut = cursor->unterminated = false;
        return con_fail_surplus_row(start.line + 1, lines[0], err);
    }
    if (lines[0].size || cursor->cut || err->line != start.line + 3)
        return error_status(err);
    line_take_token(&lines[2], &word);
    return text_cursor_add_hint(err, con_is_section_name(word)
                                         ? "a section must be listed in the metadata's \"sections\""
                                         : "no blank line may come between frames");
}

enum status con_read(struct text_cursor *cursor, const struct read_settings *reading,
                     struct frame *frame, struct error *err)
{
    struct text_cursor start = {.rest = cursor->rest, .line = cursor->line};
    struct con_header header;
    struct con_block *coordinates;
    if (con_header_read(cursor, reading, &header, frame, err) != STATUS_OK)
        return explain_bad_header(cursor, start, err);
    TRY(con_blocks_read(cursor, &header, NULL, NULL, &coordinates, err));
    if (cursor->source != ROWS_SKIPPED)
        TRY(gather_atoms(cursor->arena, &header, coordinates, frame, err));

    if (header.type_count && !header.metadata.declares_sections &&
        velocities_follow(cursor, coordinates[0].symbol) &&
        con_metadata_add_section(&header.metadata, view_of("velocities"), err) != STATUS_OK)
        return con_header_blame_metadata(&header, err);
    return read_sections(cursor, &header, coordinates, frame, err);
}
