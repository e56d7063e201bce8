/* The stored form of the options for reading:
 *
 *     angle_order | HAS_MORE, five texts, [type_map, lammps_units, dialect, imported_from]
 *
 * The dialect of i-PI adds the stated unit of length.
 *
 * It stands in the middle of records and is hashed into versions, so the part in brackets is left
 * out where it says no more than a store of format 1 can: no type map, no units and no dialect. */
#include "store/frames/read_options.h"

enum { HAS_MORE = 2 };

static const size_t TEXT_FIELDS[] = {
    offsetof(struct read_options, energy_key),  offsetof(struct read_options, forces_key),
    offsetof(struct read_options, stress_key),  offsetof(struct read_options, energy_unit),
    offsetof(struct read_options, length_unit),
};

bool read_options_equal(const struct read_options *a, const struct read_options *b)
{
    for (size_t i = 0; i < COUNT_OF(TEXT_FIELDS); i++)
        if (strcmp((const char *)a + TEXT_FIELDS[i], (const char *)b + TEXT_FIELDS[i]) != 0)
            return false;
    return a->angle_order == b->angle_order && !strcmp(a->type_map, b->type_map) &&
           !strcmp(a->lammps_units, b->lammps_units) && a->dialect == b->dialect &&
           a->imported_from == b->imported_from;
}

void read_options_encode(const struct read_options *options, struct bytes *out)
{
    bool has_more = *options->type_map || *options->lammps_units ||
                    options->dialect != DIALECT_NONE || options->imported_from;
    bytes_put_varint(out, options->angle_order | (has_more ? HAS_MORE : 0));
    for (size_t i = 0; i < COUNT_OF(TEXT_FIELDS); i++)
        bytes_put_string(out, view_of((const char *)options + TEXT_FIELDS[i]));
    if (!has_more)
        return;
    bytes_put_string(out, view_of(options->type_map));
    bytes_put_string(out, view_of(options->lammps_units));
    bytes_put_varint(out, options->dialect);
    bytes_put_varint(out, options->imported_from);
    if (options->dialect == DIALECT_IPI)
        bytes_put_string(out, view_of(options->stated_length_unit));
}

/* `field` is zeroed. */
static void take_text(struct reader *in, char *field, size_t size)
{
    struct view text = reader_string(in);
    if (text.size < size)
        memcpy(field, text.data, text.size);
    else
        in->failed = true;
}

void read_options_decode(struct reader *in, struct read_options *options)
{
    uint64_t first = reader_varint(in);
    *options = (struct read_options){.angle_order = (enum angle_order)(first & ~HAS_MORE),
                                     .dialect = DIALECT_NONE};
    for (size_t i = 0; i < COUNT_OF(TEXT_FIELDS); i++)
        take_text(in, (char *)options + TEXT_FIELDS[i], READ_OPTION_BYTES);
    if (!(first & HAS_MORE))
        return;
    take_text(in, options->type_map, sizeof options->type_map);
    take_text(in, options->lammps_units, sizeof options->lammps_units);
    options->dialect = (enum dialect_id)reader_varint(in);
    options->imported_from = (enum importer_id)reader_varint(in);
    if (options->dialect == DIALECT_IPI)
        take_text(in, options->stated_length_unit, sizeof options->stated_length_unit);
    in->failed |= (unsigned)options->dialect >= DIALECT_COUNT;
    in->failed |= (unsigned)options->imported_from >= IMPORT_COUNT;
}
