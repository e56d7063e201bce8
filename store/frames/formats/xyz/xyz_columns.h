/* The columns of an XYZ frame's rows, which its `Properties` key names. */
#pragma once

#include "store/frames/frame.h"
#include "store/frames/text/rows.h"

enum { XYZ_MAX_FIELDS = 4096 };

#define XYZ_PLAIN_PROPERTIES "species:S:1:pos:R:3"

/* What slabd takes a column for. */
enum xyz_role {
    XYZ_SPECIES,
    XYZ_NUMBERS,
    XYZ_POSITIONS,
    XYZ_MOVE_MASK,
    XYZ_VELOCITIES,
    XYZ_MOMENTA,
    XYZ_MASSES,
    XYZ_IDS,
    XYZ_TYPES, /* whole numbers that a type map may give elements to */
    XYZ_ROLE_COUNT,
};

struct xyz_column {
    struct view name;
    enum array_type type;
    size_t width;
    size_t first_field;
};

/* Views the text and the arena. */
struct xyz_columns {
    struct xyz_column *items;
    size_t count;
    size_t field_count;
    const struct xyz_column *roles[XYZ_ROLE_COUNT]; /* NULL where there is none */
};

/* Errors name no line. */
enum status xyz_columns_parse(struct view properties, struct arena *arena,
                              struct xyz_columns *columns, struct error *err);

/* Adds a last column, "extra", for numbers that the rows have but nothing names. Call it once. */
void xyz_columns_add_extra(struct xyz_columns *columns, size_t width);

enum status xyz_columns_shape(const struct xyz_columns *columns, struct arena *arena,
                              struct row_shape *shape, struct error *err);

static inline bool xyz_column_is_numeric(const struct xyz_column *column)
{
    return column->type == ARRAY_REAL || column->type == ARRAY_INTEGER;
}

/* The letter for a type in `Properties`. */
char xyz_type_letter(enum array_type type);
