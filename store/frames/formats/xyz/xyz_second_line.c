/* Parses a second line in full: its pairs, cell, columns and dialect. Then how patterns are learnt
 * from such lines, and used in their place. */
#include "store/frames/formats/xyz/xyz_second_line.h"

#include "store/frames/formats/xyz/xyz_dialects.h"
#include "store/frames/formats/xyz/xyz_labels.h"
#include "store/frames/formats/xyz/xyz_values.h"

#include <math.h>

/* After so many lines that no pattern matched, the file has moved on to other keys. */
enum { MISSES_TO_FORGET = 256 };

static enum status fail_lattice(const struct xyz_pair *pair, struct error *err)
{
    struct view token;
    double value;
    for (struct view rest = pair->value; line_take_token(&rest, &token);)
        if (!xyz_numbers(token, &value, 1) || !isfinite(value))
            return error_set(err, STATUS_BAD_FILE, "%.*s has \"%.*s\", %s", VIEW_ARGS(pair->key),
                             VIEW_ARGS(token), decimal_fault(token));
    return error_set(err, STATUS_BAD_FILE, "%.*s must be nine numbers, not \"%.*s\"",
                     VIEW_ARGS(pair->key), VIEW_ARGS(pair->value));
}

static void set_cell(const double *values, size_t count, struct frame *frame)
{
    for (size_t i = 0; i < count; i++)
        frame->cell[count == 3 ? 4 * i : i] = values[i];
}

static enum status read_lattice(struct xyz_header *header, struct frame *frame, struct error *err)
{
    struct xyz_pair *pair = xyz_pairs_find(&header->pairs, "Lattice");
    double values[9];
    if (!pair)
        return STATUS_OK;
    size_t count = xyz_numbers(pair->value, values, 9);
    if ((count != 9 && count != 3) || !xyz_all_finite(values, count)) {
        /* "lattice=fcc" and "lattice=3.6" are keys like any other. */
        bool is_other = !view_is(pair->key, "Lattice") && pair->value.size < 17 && count < 2;
        return is_other ? STATUS_OK : fail_lattice(pair, err);
    }
    set_cell(values, count, frame);
    header->lattice = pair;
    header->pbc[0] = header->pbc[1] = header->pbc[2] = header->has_cell = pair->is_taken = true;
    return STATUS_OK;
}

static enum status read_pbc(struct xyz_header *header, struct error *err)
{
    struct xyz_pair *pair = xyz_pairs_find(&header->pairs, "pbc");
    bool values[3];
    if (!pair)
        return STATUS_OK;
    size_t count = xyz_logicals(pair->value, values, 3);
    if (count != 1 && count != 3)
        return error_set(err, STATUS_BAD_FILE,
                         "%.*s must be three logicals, as in \"T T F\", not \"%.*s\"",
                         VIEW_ARGS(pair->key), VIEW_ARGS(pair->value));
    for (size_t i = 0; i < 3; i++)
        header->pbc[i] = values[i % count];
    pair->is_taken = true;
    return STATUS_OK;
}

static enum status parse_header(const struct text_cursor *cursor, struct view line,
                                const struct read_options *options, struct xyz_header *header,
                                struct frame *frame, struct error *err)
{
    *header = (struct xyz_header){cursor->line, line};
    TRY(xyz_pairs_parse(line, cursor->arena, &header->pairs, err));
    TRY(read_lattice(header, frame, err));
    TRY(read_pbc(header, err));
    memcpy(frame->pbc, header->pbc, sizeof frame->pbc);
    struct xyz_pair *pair = xyz_pairs_find(&header->pairs, "Properties");
    if (pair)
        pair->is_taken =
            view_is(pair->key, "Properties") || memchr(pair->value.data, ':', pair->value.size);
    TRY(xyz_columns_parse(pair && pair->is_taken ? pair->value : view_of(XYZ_PLAIN_PROPERTIES),
                          cursor->arena, &header->columns, err));
    return xyz_dialects_read(cursor, options, header, frame, err);
}

static enum status learn(struct text_cursor cursor, const struct read_options *options,
                         struct view line, struct error *err)
{
    struct xyz_memory *memory = cursor.memory->state;
    cursor.arena = &cursor.memory->arena;
    struct xyz_pattern *pattern = arena_array(cursor.arena, 1, sizeof *pattern);
    char *copy = arena_array(cursor.arena, line.size + ROWS_PADDING, 1);
    if (!pattern || !copy)
        return error_no_memory(err);
    line.data = memcpy(copy, line.data, line.size);
    TRY(parse_header(&cursor, line, options, &pattern->header, &(struct frame){0}, err));
    xyz_labels_find(&pattern->header, options);
    TRY(xyz_pattern_make(pattern, cursor.arena, err));
    memory->patterns[memory->pattern_count++] = pattern;
    return STATUS_OK;
}

static struct xyz_pattern *find_pattern(struct xyz_memory *memory, struct view line, bool converts)
{
    for (size_t i = 0; i < memory->pattern_count; i++) {
        struct xyz_pattern *pattern = memory->patterns[i];
        if (!xyz_pattern_match(pattern, line, converts))
            continue;
        memory->patterns[i] = memory->patterns[0];
        return memory->patterns[0] = pattern;
    }
    return NULL;
}

static enum status prepare_memory(struct format_memory *memory, struct error *err)
{
    if (memory->state && ((struct xyz_memory *)memory->state)->misses >= MISSES_TO_FORGET)
        format_memory_forget(memory);
    if (!memory->state)
        memory->state = arena_array(&memory->arena, 1, sizeof(struct xyz_memory));
    return memory->state ? STATUS_OK : error_no_memory(err);
}

enum status xyz_second_line_read(const struct text_cursor *cursor, struct view line,
                                 const struct read_options *options, struct xyz_header *header,
                                 struct frame *frame, struct xyz_pattern **pattern,
                                 struct error *err)
{
    *pattern = NULL;
    if (!cursor->memory)
        return parse_header(cursor, line, options, header, frame, err);
    TRY(prepare_memory(cursor->memory, err));
    struct xyz_memory *memory = cursor->memory->state;
    bool converts = cursor->source != ROWS_SKIPPED;
    /* A last line with no newline is followed by bytes that may be digits. */
    *pattern = cursor->unterminated ? NULL : find_pattern(memory, line, converts);
    if (!*pattern) {
        TRY(parse_header(cursor, line, options, header, frame, err));
        /* A reader of one frame would gain nothing. */
        bool learns = memory->misses++ || cursor->wants_members;
        return learns && memory->pattern_count < XYZ_PATTERNS && xyz_pattern_suits(header)
                   ? learn(*cursor, options, line, err)
                   : STATUS_OK;
    }
    double cell[9];
    *header = (*pattern)->header;
    header->line = cursor->line;
    memcpy(frame->pbc, header->pbc, sizeof frame->pbc);
    if (header->lattice && converts)
        set_cell(cell, xyz_pair_numbers(header->lattice, cell, 9), frame);
    return STATUS_OK;
}
