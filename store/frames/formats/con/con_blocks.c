/* Reads and checks the blocks of a CON frame's coordinates, or of one section. */
#include "store/frames/formats/con/con_blocks.h"

#include "store/core/warnings.h"
#include "store/frames/elements.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

/* The block being read. */
struct block_reader {
    struct text_cursor *cursor;
    const struct con_metadata *metadata;
    const struct con_section *section;   /* NULL in the coordinates */
    const struct con_block *coordinates; /* of the same type; NULL in the coordinates */
    size_t type;
    size_t first_atom;
};

bool con_is_row(struct view line)
{
    struct view token;
    uint64_t whole;
    size_t count = 0;
    for (struct view rest = line; line_take_token(&rest, &token); count++)
        if (count > CON_ID_COLUMN || (count >= CON_FLAG_COLUMN && !view_to_u64(token, &whole)))
            return false;
    return count > CON_FLAG_COLUMN && con_count_numbers(line, count) == count;
}

enum status con_fail_surplus_row(uint64_t line_number, struct view line, struct error *err)
{
    return error_at_line(err, line_number,
                         "there are more atom rows than the header declares; correct the counts on "
                         "its eighth line, or remove \"%.*s\"",
                         VIEW_ARGS(line));
}

static enum status read_symbol(const struct block_reader *place, struct con_block *block,
                               struct error *err)
{
    struct text_cursor *cursor = place->cursor;
    struct view line;
    TRY(text_cursor_line(cursor, "the symbol of an atom type", &line, err));
    struct view rest = line;
    if (!line_take_token(&rest, &block->symbol))
        return error_at_line(err, cursor->line,
                             "expected the symbol of atom type %zu, but the line is blank",
                             place->type + 1);
    if (rest.size && con_count_numbers(line, 3) == 3)
        return con_fail_surplus_row(cursor->line, line, err);
    if (place->coordinates) {
        if (place->metadata->validate && !view_equals(block->symbol, place->coordinates->symbol))
            return error_at_line(err, cursor->line,
                                 "the symbol is \"%.*s\", but the coordinates have \"%.*s\"",
                                 VIEW_ARGS(block->symbol), VIEW_ARGS(place->coordinates->symbol));
        return STATUS_OK;
    }
    if (place->metadata->validate && element_find(block->symbol) < 0)
        return error_at_line(err, cursor->line,
                             "with \"validate\", the symbol must be an element or X, not \"%.*s\"",
                             VIEW_ARGS(block->symbol));
    int number = element_guess(block->symbol);
    block->number = number < 0 ? 0 : number;
    if (number < 0 && cursor->findings && !cursor->unterminated)
        warnings_add(cursor->findings->warnings,
                     "the symbol \"%.*s\" is no element, so its atoms have the atomic number 0",
                     VIEW_ARGS(block->symbol));
    return STATUS_OK;
}

/* Whether the two have the same words, in any letter case. */
static bool same_words(struct view a, struct view b)
{
    struct view word, other;
    while (line_take_token(&a, &word))
        if (!line_take_token(&b, &other) || word.size != other.size ||
            strncasecmp(word.data, other.data, word.size))
            return false;
    return !line_take_token(&b, &other);
}

static enum status read_label(const struct block_reader *place, struct error *err)
{
    struct text_cursor *cursor = place->cursor;
    struct view name = place->section ? place->section->name : view_of("coordinates"), line, word;
    TRY(text_cursor_line(cursor, "the label of a block", &line, err));
    struct view rest = line;
    line_take_token(&rest, &word);
    /* Any label will do, unless it shows that the rows are not what the header says. */
    bool is_wrong = !same_words(word, name) && (con_is_section_name(word) || con_is_row(line));
    if (!is_wrong && !place->metadata->validate)
        return STATUS_OK;

    char expected[256];
    snprintf(expected, sizeof expected, "%.*s of Component %zu", VIEW_ARGS(name), place->type + 1);
    expected[0] = (char)toupper((unsigned char)expected[0]);
    if (same_words(line, view_of(expected)))
        return STATUS_OK;
    return error_at_line(err, cursor->line, "expected the label \"%s\", but found \"%.*s\"",
                         expected, VIEW_ARGS(line));
}

/* Each check lowers `rows` to the first faulty row that it finds, and then sets the error. */
struct row_fault {
    uint64_t first_line;
    size_t rows;
    struct error *err;
};

static void check_flags(const struct block_reader *place, const struct row_table *table,
                        struct row_fault *fault)
{
    const int64_t *flags = table->columns[CON_FLAG_COLUMN].values;
    uint64_t most = place->metadata->version == 1 ? 1 : 7;
    size_t row = 0;
    while (row < fault->rows && (uint64_t)flags[row] <= most)
        row++;
    if (row == fault->rows)
        return;
    fault->rows = row;
    error_format(fault->err, STATUS_BAD_FILE, fault->first_line + row,
                 "the fixed flag is %" PRIu64 ", but must be %s", (uint64_t)flags[row],
                 most == 1 ? "0 or 1 in version 1; masks need \"con_spec_version\" on line 2"
                           : "a mask from 0 to 7");
}

static void check_spreads(const struct row_table *table, struct row_fault *fault)
{
    for (size_t i = 0; i < 3; i++)
        for (size_t row = 0; row < fault->rows; row++) {
            double value = row_table_real(table, i, row);
            if (value >= 0)
                continue;
            fault->rows = row;
            error_format(fault->err, STATUS_BAD_FILE, fault->first_line + row,
                         "a spread is %g, but cannot be negative", value);
        }
}

static void check_identities(const struct block_reader *place, const struct row_table *table,
                             struct row_fault *fault)
{
    const struct row_table_column *here = &table->columns[place->section->width];
    const struct row_table_column *there = &place->coordinates->table->columns[CON_FLAG_COLUMN];
    for (size_t row = 0; row < fault->rows; row++) {
        uint64_t id = row_table_column_has(&there[1], row) ? (uint64_t)there[1].values[row]
                                                           : place->first_atom + row;
        if (here[0].values[row] == there[0].values[row] &&
            (!row_table_column_has(&here[1], row) || (uint64_t)here[1].values[row] == id))
            continue;
        fault->rows = row;
        error_format(fault->err, STATUS_BAD_FILE, fault->first_line + row,
                     "with \"validate\", the flag and id must repeat those of the coordinate row, "
                     "which are %" PRId64 " and %" PRIu64,
                     there[0].values[row], id);
    }
}

static enum status read_rows(const struct block_reader *place, size_t count,
                             const struct row_shape *shape, struct con_block *block,
                             struct error *err)
{
    struct row_fault fault = {.first_line = place->cursor->line + 1, .err = err};
    enum status status = text_cursor_rows(place->cursor, count, shape, &block->table, err);
    if (!block->table || place->cursor->source == ROWS_STORED)
        return status;
    fault.rows = block->table->rows;
    if (!place->section)
        check_flags(place, block->table, &fault);
    else if (view_is(place->section->name, "spreads"))
        check_spreads(block->table, &fault);
    if (place->section && place->section->is_known && place->metadata->validate)
        check_identities(place, block->table, &fault);
    if (fault.rows == block->table->rows)
        return status;
    place->cursor->cut = false;
    return STATUS_BAD_FILE;
}

static struct row_shape shape_of(const struct con_section *section, struct row_field *fields)
{
    static const char *const AXES[] = {"x", "y", "z"};
    size_t width = section ? section->width : 3;
    for (size_t i = 0; i < width; i++)
        fields[i] = (struct row_field){ROW_FIELD_REAL, width == 3 ? AXES[i] : "a value"};
    /* Only the number of fields is known of a section from a later version. */
    bool is_known = !section || section->is_known;
    fields[width] =
        (struct row_field){is_known ? ROW_FIELD_UNSIGNED : ROW_FIELD_WORD, "the fixed flag"};
    fields[width + 1] =
        (struct row_field){is_known ? ROW_FIELD_UNSIGNED : ROW_FIELD_WORD, "the atom id"};
    const char *name = !section ? "coordinate" : is_known ? section->name.data : "section";
    return (struct row_shape){fields, width + 2, width + 1, name};
}

enum status con_blocks_read(struct text_cursor *cursor, const struct con_header *header,
                            const struct con_section *section, const struct con_block *coordinates,
                            struct con_block **blocks, struct error *err)
{
    struct row_field fields[CON_MAX_ARITY + 2];
    struct row_shape shape = shape_of(section, fields);
    struct block_reader place = {
        .cursor = cursor, .metadata = &header->metadata, .section = section};
    *blocks = arena_array(cursor->arena, header->type_count, sizeof **blocks);
    if (!*blocks)
        return error_no_memory(err);
    for (; place.type < header->type_count; place.first_atom += header->counts[place.type++]) {
        struct con_block *block = &(*blocks)[place.type];
        place.coordinates = coordinates ? &coordinates[place.type] : NULL;
        TRY(read_symbol(&place, block, err));
        TRY(read_label(&place, err));
        TRY(read_rows(&place, header->counts[place.type], &shape, block, err));
    }
    return STATUS_OK;
}
