/* Parses the `Properties` key of an XYZ frame, and gives each column its role. */
#include "store/frames/formats/xyz/xyz_columns.h"

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

static const struct {
    char letter;
    enum row_field_kind field;
} TYPES[] = {
    [ARRAY_REAL] = {'R', ROW_FIELD_ANY_REAL},
    [ARRAY_INTEGER] = {'I', ROW_FIELD_INTEGER},
    [ARRAY_LOGICAL] = {'L', ROW_FIELD_WORD},
    [ARRAY_STRING] = {'S', ROW_FIELD_WORD},
};

#define NAME(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

/* A name is matched in any case, unless it is one letter. An earlier row wins. */
static const struct {
    struct view name;
    enum xyz_role role;
    const char *types;
    size_t width;
} ROLES[] = {
    {NAME("species"), XYZ_SPECIES, "S", 1},        {NAME("pos"), XYZ_POSITIONS, "RI", 3},
    {NAME("symbols"), XYZ_SPECIES, "S", 1},        {NAME("element"), XYZ_SPECIES, "S", 1},
    {NAME("positions"), XYZ_POSITIONS, "RI", 3},   {NAME("Z"), XYZ_NUMBERS, "I", 1},
    {NAME("numbers"), XYZ_NUMBERS, "I", 1},        {NAME("species"), XYZ_NUMBERS, "I", 1},
    {NAME("move_mask"), XYZ_MOVE_MASK, "LI", 1},   {NAME("move_mask"), XYZ_MOVE_MASK, "LI", 3},
    {NAME("velocities"), XYZ_VELOCITIES, "RI", 3}, {NAME("momenta"), XYZ_MOMENTA, "RI", 3},
    {NAME("masses"), XYZ_MASSES, "RI", 1},         {NAME("atom_id"), XYZ_IDS, "IS", 1},
    {NAME("species"), XYZ_TYPES, "I", 1},          {NAME("type"), XYZ_TYPES, "I", 1},
};

char xyz_type_letter(enum array_type type)
{
    return TYPES[type].letter;
}

static enum status take_column(struct view *rest, struct xyz_column *column, struct error *err)
{
    struct view type, width;
    uint64_t count;
    view_split(rest, ':', &column->name);
    column->name = view_trim(column->name);
    if (!column->name.size || !view_split(rest, ':', &type) || !view_split(rest, ':', &width))
        return refuse(err, "each column needs a name, a type and a count, as in pos:R:3");
    type = view_trim(type);
    size_t found = 0;
    while (found < COUNT_OF(TYPES) &&
           (type.size != 1 || (type.data[0] & ~0x20) != TYPES[found].letter))
        found++;
    if (found == COUNT_OF(TYPES))
        return refuse(err, "the type of \"%.*s\" is \"%.*s\", but must be S, R, I or L",
                      VIEW_ARGS(column->name), VIEW_ARGS(type));
    if (!view_to_u64(view_trim(width), &count) || !count || count > XYZ_MAX_FIELDS)
        return refuse(err, "the count of \"%.*s\" is \"%.*s\", but must be from 1 to %d",
                      VIEW_ARGS(column->name), VIEW_ARGS(width), XYZ_MAX_FIELDS);
    column->type = (enum array_type)found;
    column->width = count;
    return STATUS_OK;
}

static enum status check_column(const struct xyz_columns *columns, const struct xyz_column *column,
                                struct error *err)
{
    if (columns->field_count + column->width > XYZ_MAX_FIELDS)
        return refuse(err, "a row may have at most %d fields", XYZ_MAX_FIELDS);
    for (size_t i = 0; i < columns->count; i++)
        if (view_equals(columns->items[i].name, column->name))
            return refuse(err, "\"%.*s\" is named twice", VIEW_ARGS(column->name));
    return STATUS_OK;
}

static void find_roles(struct xyz_columns *columns)
{
    for (size_t i = 0; i < COUNT_OF(ROLES); i++) {
        struct view name = ROLES[i].name;
        for (size_t n = 0; n < columns->count && !columns->roles[ROLES[i].role]; n++) {
            const struct xyz_column *column = &columns->items[n];
            if (column->name.size == name.size && column->width == ROLES[i].width &&
                (view_equals(column->name, name) ||
                 (name.size > 1 && view_is_any_case(column->name, name.data))) &&
                strchr(ROLES[i].types, TYPES[column->type].letter))
                columns->roles[ROLES[i].role] = column;
        }
    }
}

static enum status check_roles(const struct xyz_columns *columns, struct error *err)
{
    if (!columns->roles[XYZ_POSITIONS])
        return refuse(err, "it names no positions; add pos:R:3");
    for (size_t i = 0; i < columns->count && !columns->roles[XYZ_MOVE_MASK]; i++)
        if (view_is(columns->items[i].name, "move_mask"))
            return refuse(err, "move_mask must be L:1 or L:3");
    return STATUS_OK;
}

enum status xyz_columns_parse(struct view properties, struct arena *arena,
                              struct xyz_columns *columns, struct error *err)
{
    /* A column takes six characters or more. One place is for a faulty one, or for the extra. */
    size_t most = properties.size / 6 < XYZ_MAX_FIELDS ? properties.size / 6 + 1 : XYZ_MAX_FIELDS;
    *columns = (struct xyz_columns){arena_alloc(arena, (most + 1) * sizeof *columns->items)};
    if (!columns->items)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    for (struct view rest = properties; rest.size && status == STATUS_OK;) {
        struct xyz_column *column = &columns->items[columns->count];
        *column = (struct xyz_column){.first_field = columns->field_count};
        status = take_column(&rest, column, err);
        if (status == STATUS_OK)
            status = check_column(columns, column, err);
        columns->field_count += column->width;
        columns->count++;
    }
    if (status == STATUS_OK) {
        find_roles(columns);
        status = check_roles(columns, err);
    }
    return status == STATUS_OK ? status
                               : error_context(err, "Properties=%.*s", VIEW_ARGS(properties));
}

void xyz_columns_add_extra(struct xyz_columns *columns, size_t width)
{
    const char *name = "extra";
    for (size_t i = 0; i < columns->count; i++)
        if (view_is(columns->items[i].name, "extra"))
            name = "extra:unnamed"; /* no declared name has a colon */
    columns->items[columns->count++] =
        (struct xyz_column){view_of(name), ARRAY_REAL, width, columns->field_count};
    columns->field_count += width;
}

static const char *field_name(const struct xyz_column *column, struct arena *arena)
{
    static const char START[] = "a value of ";
    char *name = arena_alloc(arena, sizeof START + column->name.size);
    if (name)
        *(char *)mempcpy(stpcpy(name, START), column->name.data, column->name.size) = '\0';
    return name;
}

enum status xyz_columns_shape(const struct xyz_columns *columns, struct arena *arena,
                              struct row_shape *shape, struct error *err)
{
    static const struct row_field POSITION[] = {
        {ROW_FIELD_REAL, "x"}, {ROW_FIELD_REAL, "y"}, {ROW_FIELD_REAL, "z"}};
    struct row_field *fields = arena_alloc(arena, columns->field_count * sizeof *fields);
    if (!fields)
        return error_no_memory(err);
    *shape = (struct row_shape){fields, columns->field_count, columns->field_count, "atom", true};
    for (size_t i = 0; i < columns->count; i++) {
        const struct xyz_column *column = &columns->items[i];
        struct row_field field = {TYPES[column->type].field, field_name(column, arena)};
        if (!field.name)
            return error_no_memory(err);
        for (size_t n = 0; n < column->width; n++)
            *fields++ = column == columns->roles[XYZ_POSITIONS] ? POSITION[n] : field;
    }
    return STATUS_OK;
}
