/* How the text of a trajectory is to be understood. The structs are plain data. */
#pragma once

#include "base/bytes.h"

/* The values are stored, so add a new one at the end. frame_format.c has a row for each. */
enum frame_format_id { FORMAT_CON, FORMAT_XYZ, FORMAT_COUNT };

enum angle_order { ANGLES_ALPHA_BETA_GAMMA, ANGLES_GAMMA_BETA_ALPHA };
enum { READ_OPTION_BYTES = 64 };

/* What a user can ask for. A zeroed one is the default, and "" means not given. */
struct read_options {
    enum angle_order angle_order;
    char energy_key[READ_OPTION_BYTES];
    char forces_key[READ_OPTION_BYTES];
    char stress_key[READ_OPTION_BYTES];
    char energy_unit[READ_OPTION_BYTES];
    char length_unit[READ_OPTION_BYTES];
};

/* What a scan settles once for a whole file: the options, with the labels and units that it found
 * filled in. "" means that the file has no such label, or that its unit is unknown. A CON frame
 * is read in its own units; those here are the first frame's, to report. */
struct read_settings {
    enum frame_format_id format;
    struct read_options options;
    unsigned encoding; /* of the file; see encoding.h */
};

/* The stored form. Equal options give equal bytes. */
void read_options_encode(const struct read_options *options, struct bytes *out);
void read_options_decode(struct reader *in, struct read_options *options);
