/* Chooses among the packings of columns_layout.h. */
#include "store/frames/codec/column_writer.h"

#include "store/frames/codec/columns_layout.h"

#include <math.h>

enum { SLACK_BITS = 5, SLACK = 1 << (SLACK_BITS - 1), MOST_WIDTH = 6 };

static void put_header(struct bytes *out, const struct column *column, size_t data_size)
{
    uint8_t kind = (uint8_t)column->kind;
    bool in_all = column->present == columns_all(&(struct columns){column->frames});
    uint8_t packing = (uint8_t)(column->packing | (in_all ? COLUMN_IN_ALL : 0));
    if (column->name.size <= UINT8_MAX && data_size <= UINT16_MAX) {
        struct short_column_header header = {kind, packing | COLUMN_IS_SHORT,
                                             (uint8_t)column->name.size, (uint16_t)data_size};
        bytes_put(out, &header, sizeof header);
    } else {
        struct column_header header = {kind, packing, (uint32_t)column->name.size,
                                       (uint32_t)data_size};
        bytes_put(out, &header, sizeof header);
    }
    if (!in_all)
        bytes_put_u64(out, column->present);
    bytes_put_view(out, column->name);
}

/* A label such as the energy is a key of the metadata too, so it comes twice. */
static void put_entry(struct bytes *out, struct column column, struct view data)
{
    enum { SEARCHED = 2048, SHORTEST = 32 };
    size_t searched = out->size < SEARCHED ? out->size : SEARCHED;
    const char *earlier = column.kind == COLUMN_NUMBER && column.packing >= PACKING_DOUBLES &&
                                  data.size >= SHORTEST && searched
                              ? memmem(out->data, searched, data.data, data.size)
                              : NULL;
    size_t offset = earlier ? (size_t)(earlier - out->data) : 0;
    if (!earlier || out->size + column.name.size > UINT16_MAX / 2) {
        put_header(out, &column, data.size);
        bytes_put_view(out, data);
        return;
    }
    column.packing |= COLUMN_IS_REPEAT;
    put_header(out, &column, 2 * sizeof(uint16_t));
    uint16_t place[] = {(uint16_t)(out->size - offset), (uint16_t)data.size};
    bytes_put(out, place, sizeof place);
}

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Whether `value` is within SLACK doubles of a number with so many decimals, and by how many. */
static bool to_decimal(double value, int decimals, int64_t *digits, int64_t *slack)
{
    double scaled = value * COLUMN_SCALES[decimals];
    if (!(fabs(scaled) < 0x1p51))
        return false;
    *digits = (int64_t)(scaled + 0x1.8p52 - 0x1.8p52);
    uint64_t distance =
        (uint64_t)bits_of(value) - (uint64_t)bits_of((double)*digits / COLUMN_SCALES[decimals]);
    *slack = (int64_t)distance;
    return distance + SLACK < 2 * (uint64_t)SLACK;
}

struct decimal_column {
    int decimals;
    bool has_slack;
    int64_t low, high;
    int64_t digits[GROUP_MAX_FRAMES];
    int64_t slacks[GROUP_MAX_FRAMES];
};

/* Finds the fewest decimals that all the values can do with. */
static bool to_decimals(const double *values, size_t count, struct decimal_column *column)
{
    column->decimals = -1;
    for (size_t i = 0; i < count; i++) {
        if (column->decimals >= 0 &&
            to_decimal(values[i], column->decimals, &column->digits[i], &column->slacks[i]))
            continue;
        do
            if (++column->decimals > COLUMN_MAX_DECIMALS)
                return false;
        while (!to_decimal(values[i], column->decimals, &column->digits[i], &column->slacks[i]));
        i = i ? SIZE_MAX : 0; /* those before it are done again */
    }
    column->low = column->high = column->digits[0];
    column->has_slack = false;
    for (size_t i = 0; i < count; i++) {
        column->low = column->digits[i] < column->low ? column->digits[i] : column->low;
        column->high = column->digits[i] > column->high ? column->digits[i] : column->high;
        column->has_slack |= column->slacks[i] != 0;
    }
    return true;
}

/* Returns the size of the data, or 0 if it would be little smaller than doubles are. */
static size_t pack_decimals(const struct decimal_column *numbers, struct column *column, char *data)
{
    struct decimals_header header = {numbers->low, (uint8_t)numbers->decimals, 1,
                                     numbers->has_slack ? SLACK_BITS : 0};
    uint64_t range = (uint64_t)(numbers->high - numbers->low) << header.slack_bits;
    while (range >> 8 * header.width && header.width <= MOST_WIDTH)
        header.width++;
    char *at = data;
    if (header.width > MOST_WIDTH)
        return 0;
    if (!header.decimals && !header.slack_bits && header.width <= 2) {
        column->packing = header.width == 1 ? PACKING_U8 : PACKING_U16;
        at = mempcpy(at, &(double){(double)numbers->low}, sizeof(double));
    } else {
        column->packing = PACKING_DECIMALS;
        at = mempcpy(at, &header, sizeof header);
    }
    for (size_t i = 0; i < column->frames; i++, at += header.width) {
        uint64_t code = (uint64_t)(numbers->digits[i] - numbers->low) << header.slack_bits;
        code |= header.slack_bits ? (uint64_t)(numbers->slacks[i] + SLACK) : 0;
        memcpy(at, &code, sizeof code);
    }
    return (size_t)(at - data) < column->frames * sizeof(double) ? (size_t)(at - data) : 0;
}

void column_put_numbers(struct bytes *out, struct column column,
                        const struct number_column *numbers)
{
    double values[GROUP_MAX_FRAMES] = {0};
    char data[sizeof(struct decimals_header) + sizeof values];
    struct decimal_column decimals;
    column.present = numbers->present;
    if (!column.present)
        return;
    /* A frame without a value repeats another's, which never widens the packing. */
    size_t first = (size_t)__builtin_ctzll(column.present);
    int64_t differences = 0;
    for (size_t i = 0; i < column.frames; i++) {
        values[i] = numbers->values[first + ((i - first) & -(column.present >> i & 1))];
        differences |= bits_of(values[i]) ^ bits_of(values[0]);
    }
    size_t size = differences && to_decimals(values, column.frames, &decimals)
                      ? pack_decimals(&decimals, &column, data)
                      : 0;
    if (size) {
        put_entry(out, column, (struct view){data, size});
        return;
    }
    column.packing = differences ? PACKING_DOUBLES : PACKING_CONSTANT;
    put_entry(
        out, column,
        (struct view){(const char *)values, (differences ? column.frames : 1) * sizeof *values});
}

void column_put_strings(struct bytes *out, struct column column, const struct view *strings)
{
    struct view first = strings[__builtin_ctzll(column.present)];
    uint32_t ends[GROUP_MAX_FRAMES], size = 0;
    uint8_t sizes[GROUP_MAX_FRAMES];
    bool is_constant = true, are_short = true;
    for (size_t i = 0; i < column.frames; i++) {
        ends[i] = size += (uint32_t)strings[i].size;
        sizes[i] = (uint8_t)strings[i].size;
        are_short &= strings[i].size <= UINT8_MAX;
        is_constant = is_constant && (!column_has(&column, i) || view_equals(strings[i], first));
    }
    column.packing = is_constant ? PACKING_CONSTANT
                     : are_short ? PACKING_SHORT_STRINGS
                                 : PACKING_STRINGS;
    if (is_constant) {
        put_entry(out, column, first);
        return;
    }
    struct view list = are_short ? (struct view){(const char *)sizes, column.frames}
                                 : (struct view){(const char *)ends, column.frames * sizeof *ends};
    put_header(out, &column, list.size + size);
    bytes_put_view(out, list);
    for (size_t i = 0; i < column.frames; i++)
        bytes_put_view(out, strings[i]);
}
