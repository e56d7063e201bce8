/* Reads the cell, the quantity and the units on i-PI's second line. */
#include "store/frames/formats/xyz/xyz_ipi.h"

#include "store/frames/cell.h"
#include "store/frames/text/text_cursor.h"

#include <math.h>

enum cell_form { CELL_PARAMETERS, CELL_COLUMNS, CELL_ROWS, CELL_NONE };

static const char *const CELL_FORMS[CELL_NONE] = {"abcABC", "H", "GENH"};

/* These mark a line even without a cell. Beside a cell, any name is a quantity. */
static const struct {
    const char *name;
    bool is_position;
} QUANTITIES[] = {
    {"positions", true}, {"x_centroid", true},  {"x_centroid_even", true}, {"x_centroid_odd", true},
    {"forces", false},   {"f_centroid", false}, {"velocities", false},     {"v_centroid", false},
    {"momenta", false},  {"p_centroid", false},
};

static const struct {
    const char *written;
    const char *unit;
} UNITS[] = {
    {"", "bohr"},        {"atomic_unit", "bohr"},  {"automatic", "bohr"},
    {"bohr", "bohr"},    {"angstrom", "angstrom"}, {"ase", "angstrom"},
    {"nanometer", "nm"}, {"meter", "m"},
};

/* Views the header. A part that the line lacks is empty. */
struct ipi_line {
    enum cell_form form;
    struct view cell; /* from its first number to the end of the line */
    struct view cell_unit;
    struct view quantity;
    struct view unit;
};

/* Other programs keep the words of the line as bare keys, though they may change the rows. */
static struct view text_of(const struct xyz_header *header)
{
    if (header->pairs.comment.size)
        return header->pairs.comment;
    const struct xyz_pair *pair = xyz_pairs_find(&header->pairs, "ipi_comment");
    return pair ? pair->value : view_of("");
}

/* The word is as in "CELL{H}:", with brackets of any kind. */
static void take_cell_form(struct view word, struct view rest, struct ipi_line *line)
{
    for (enum cell_form form = 0; form < CELL_NONE; form++) {
        struct view name = view_of(CELL_FORMS[form]);
        size_t end = strlen("CELL(") + name.size, size = end + strlen("):");
        if (word.size >= size && view_starts_with(view_after(word, strlen("CELL(")), name) &&
            word.data[end + 1] == ':') {
            line->form = form;
            line->cell = (struct view){word.data + size, word.size - size + rest.size};
        }
    }
}

static struct ipi_line split_line(const struct xyz_header *header)
{
    struct ipi_line line = {.form = CELL_NONE};
    struct view rest = text_of(header), name, unit;
    for (struct view word, before = {0}; line_take_token(&rest, &word); before = word) {
        word = view_after(word, word.data[0] == '#');
        if (view_starts_with(word, view_of("CELL"))) {
            take_cell_form(word, rest, &line);
            continue;
        }
        unit = word;
        view_split(&unit, '{', &name);
        bool has_unit = unit.size && unit.data[unit.size - 1] == '}';
        unit.size -= has_unit;
        if (has_unit && view_is(name, "cell")) {
            line.cell_unit = unit;
        } else if (name.size && (has_unit || view_is(before, "Traj:"))) {
            view_split(&name, '(', &line.quantity);
            line.unit = unit;
        }
    }
    return line;
}

static size_t find_quantity(struct view name)
{
    size_t row = 0;
    while (row < COUNT_OF(QUANTITIES) && !view_is(name, QUANTITIES[row].name))
        row++;
    return row;
}

bool xyz_ipi_is_marked(const struct xyz_header *header)
{
    struct view text = text_of(header);
    if (!text.size || (!memchr(text.data, '{', text.size) && !memchr(text.data, ':', text.size)))
        return false;
    struct ipi_line line = split_line(header);
    bool is_known = find_quantity(line.quantity) < COUNT_OF(QUANTITIES);
    return line.form != CELL_NONE || (line.unit.size && (is_known || line.cell_unit.size));
}

struct view xyz_ipi_other_quantity(const struct xyz_header *header)
{
    struct view quantity = split_line(header).quantity;
    size_t row = find_quantity(quantity);
    return row < COUNT_OF(QUANTITIES) && QUANTITIES[row].is_position ? view_of("") : quantity;
}

static enum status find_unit(struct view written, const struct read_options *options,
                             const char **unit, struct error *err)
{
    *unit = NULL;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (view_is_any_case(written, UNITS[i].written))
            *unit = UNITS[i].unit;
    if (*unit || *options->length_unit)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_FILE,
                     "\"%.*s\" is not a known unit of length; give one with length_unit",
                     VIEW_ARGS(written));
}

static enum status read_cell(const struct ipi_line *line, double cell[9], struct error *err)
{
    size_t count = line->form == CELL_PARAMETERS ? 6 : 9;
    struct view rest = line->cell, word;
    double values[9];
    for (size_t i = 0; i < count; i++)
        if (!line_take_token(&rest, &word) || !decimal_read(word, &values[i]) ||
            !isfinite(values[i]))
            return error_set(err, STATUS_BAD_FILE,
                             "i-PI's cell must be %zu numbers, but number %zu is \"%.*s\"", count,
                             i + 1, VIEW_ARGS(word));
    if (line->form == CELL_PARAMETERS && !cell_from_parameters(values, values + 3, cell))
        return error_set(err, STATUS_BAD_FILE, "no cell has the angles %g, %g and %g", values[3],
                         values[4], values[5]);
    for (size_t i = 0; line->form != CELL_PARAMETERS && i < 9; i++)
        cell[i] = values[line->form == CELL_ROWS ? i : i % 3 * 3 + i / 3];
    return STATUS_OK;
}

enum status xyz_ipi_read(const struct read_options *options, struct xyz_header *header,
                         struct frame *frame, struct error *err)
{
    struct ipi_line line = split_line(header);
    struct xyz_units *units = &header->units;
    TRY(find_unit(line.unit, options, &units->length, err));
    TRY(find_unit(line.cell_unit, options, &units->cell, err));
    /* length_unit stands for the cell's unit too, unless the line tells the two apart. */
    if (*options->length_unit && (!line.cell_unit.size || view_equals(line.cell_unit, line.unit)))
        units->cell = NULL;
    if (line.form != CELL_NONE) {
        TRY(read_cell(&line, frame->cell, err));
        frame->pbc[0] = frame->pbc[1] = frame->pbc[2] = header->has_cell = true;
    }
    header->assumes_bohr =
        !*options->length_unit && (!line.unit.size || (header->has_cell && !line.cell_unit.size));
    return STATUS_OK;
}
