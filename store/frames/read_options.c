/* The stored form of the options for reading. */
#include "store/frames/read_options.h"

static const size_t TEXT_FIELDS[] = {
    offsetof(struct read_options, energy_key),  offsetof(struct read_options, forces_key),
    offsetof(struct read_options, stress_key),  offsetof(struct read_options, energy_unit),
    offsetof(struct read_options, length_unit),
};

void read_options_encode(const struct read_options *options, struct bytes *out)
{
    bytes_put_varint(out, options->angle_order);
    for (size_t i = 0; i < COUNT_OF(TEXT_FIELDS); i++)
        bytes_put_string(out, view_of((const char *)options + TEXT_FIELDS[i]));
}

void read_options_decode(struct reader *in, struct read_options *options)
{
    *options = (struct read_options){.angle_order = (enum angle_order)reader_varint(in)};
    for (size_t i = 0; i < COUNT_OF(TEXT_FIELDS); i++) {
        struct view text = reader_string(in);
        if (text.size < READ_OPTION_BYTES)
            memcpy((char *)options + TEXT_FIELDS[i], text.data, text.size);
        else
            in->failed = true;
    }
}
