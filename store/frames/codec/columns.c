/* Reads a group's packed columns in place. columns_builder.c writes them. */
#include "store/frames/codec/columns.h"

#include "store/frames/codec/columns_layout.h"

enum status columns_unpack(struct view packed, struct columns *columns, struct error *err)
{
    struct reader in = {.rest = packed};
    uint8_t frames;
    reader_copy(&in, &frames, sizeof frames);
    in.failed |= frames > GROUP_MAX_FRAMES;
    columns->frames = frames;
    columns->entries =
        reader_take(&in, in.rest.size - frames * (sizeof(uint64_t) + sizeof(struct hash)));
    columns->structure_hashes = reader_take(&in, frames * sizeof(uint64_t)).data;
    columns->hashes = in.rest.data;
    return reader_status(&in, "a group's record of columns", err);
}

struct hash columns_hash(const struct columns *columns, size_t frame)
{
    struct hash hash;
    memcpy(&hash, columns->hashes + frame * sizeof hash, sizeof hash);
    return hash;
}

uint64_t columns_structure_hash(const struct columns *columns, size_t frame)
{
    uint64_t hash;
    memcpy(&hash, columns->structure_hashes + frame * sizeof hash, sizeof hash);
    return hash;
}

bool columns_next(const struct columns *columns, struct view *rest, struct column *column)
{
    struct short_column_header brief;
    if (rest->size < sizeof brief)
        return false;
    /* The hashes follow the entries, so a long header can be read before its size is checked. */
    memcpy(&brief, rest->data, sizeof brief);
    struct column_header header = {brief.kind, brief.packing, brief.name_size, brief.data_size};
    const char *name = rest->data + sizeof brief;
    if (!(brief.packing & COLUMN_IS_SHORT)) {
        memcpy(&header, rest->data, sizeof header);
        name = rest->data + sizeof header;
    }
    uint64_t present = columns_all(columns);
    if (!(header.packing & COLUMN_IN_ALL)) {
        memcpy(&present, name, sizeof present);
        name += sizeof present;
    }
    size_t size = (size_t)(name - rest->data) + header.name_size + header.data_size;
    if (size > rest->size)
        return false;
    *column = (struct column){.kind = header.kind,
                              .name = {name, header.name_size},
                              .present = present,
                              .frames = columns->frames,
                              .packing = header.packing & COLUMN_PACKING_BITS,
                              .data = {name + header.name_size, header.data_size}};
    if (header.packing & COLUMN_IS_REPEAT) {
        uint16_t place[2];
        memcpy(place, column->data.data, sizeof place);
        column->data = (struct view){column->data.data - place[0], place[1]};
    }
    *rest = view_after(*rest, size);
    return true;
}

struct column columns_find(const struct columns *columns, enum column_kind kind, struct view name)
{
    struct column column;
    for (struct view rest = columns->entries;
         columns_next(columns, &rest, &column) && column.kind <= kind;)
        if (column.kind == kind && view_equals(column.name, name))
            return column;
    return (struct column){.kind = kind, .name = name, .frames = columns->frames};
}

static double double_at(const char *data, size_t index)
{
    double value;
    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}

/* A code is read with the bytes after it, of which the hashes give enough. */
static void unpack_decimals(const struct column *column, size_t first, size_t count,
                            double *restrict values)
{
    struct decimals_header header;
    memcpy(&header, column->data.data, sizeof header);
    const char *at = column->data.data + sizeof header + first * header.width;
    uint64_t mask = UINT64_MAX >> (64 - 8 * header.width), slack = 1U << header.slack_bits;
    double scale = COLUMN_SCALES[header.decimals];
    for (size_t i = 0; i < count; i++, at += header.width) {
        uint64_t code, bits;
        memcpy(&code, at, sizeof code);
        double value =
            (double)(header.base + (int64_t)((code & mask) >> header.slack_bits)) / scale;
        memcpy(&bits, &value, sizeof bits);
        bits += (code & (slack - 1)) - slack / 2;
        memcpy(&values[i], &bits, sizeof bits);
    }
}

static void unpack_numbers(const struct column *column, size_t first, size_t count,
                           double *restrict values)
{
    if (column->packing == PACKING_DECIMALS) {
        unpack_decimals(column, first, count, values);
        return;
    }
    if (column->packing == PACKING_DOUBLES) {
        memcpy(values, column->data.data + first * sizeof *values, count * sizeof *values);
        return;
    }
    double base = column->packing == PACKING_NONE ? 0 : double_at(column->data.data, 0);
    if (column->packing != PACKING_U8 && column->packing != PACKING_U16) {
        for (size_t i = 0; i < count; i++)
            values[i] = base;
        return;
    }
    const uint8_t *steps = (const uint8_t *)column->data.data + sizeof base;
    if (column->packing == PACKING_U8)
        for (size_t i = 0; i < count; i++)
            values[i] = base + steps[first + i];
    else
        for (size_t i = 0; i < count; i++)
            values[i] = base + (steps[2 * (first + i)] | steps[2 * (first + i) + 1] << 8);
}

double column_number(const struct column *column, size_t frame)
{
    double value;
    unpack_numbers(column, frame, 1, &value);
    return value;
}

void column_numbers(const struct column *column, double values[GROUP_MAX_FRAMES])
{
    unpack_numbers(column, 0, column->frames, values);
}

struct view column_string(const struct column *column, size_t frame)
{
    if (column->packing == PACKING_SHORT_STRINGS) {
        const uint8_t *sizes = (const uint8_t *)column->data.data;
        uint16_t before = 0;
        /* The length is fixed so that compilers vectorise the loop. */
        for (uint8_t i = 0; column->frames == GROUP_MAX_FRAMES && i < GROUP_MAX_FRAMES; i++)
            before = (uint16_t)(before + (sizes[i] & (i < (uint8_t)frame ? 0xFF : 0)));
        for (size_t i = 0; column->frames < GROUP_MAX_FRAMES && i < frame; i++)
            before = (uint16_t)(before + sizes[i]);
        return (struct view){column->data.data + column->frames + before, sizes[frame]};
    }
    if (column->packing != PACKING_STRINGS)
        return column->data;
    uint32_t start = 0, end;
    if (frame)
        memcpy(&start, column->data.data + (frame - 1) * sizeof start, sizeof start);
    memcpy(&end, column->data.data + frame * sizeof end, sizeof end);
    return (struct view){column->data.data + column->frames * sizeof end + start, end - start};
}
