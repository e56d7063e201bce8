/* How the text of a trajectory is to be understood. The structs are plain data. */
#pragma once

#include "base/bytes.h"

/* The values are stored, so add a new one at the end. format.c has a row for each. */
enum frame_format { FORMAT_CON, FORMAT_XYZ, FORMAT_COUNT };

enum angle_order { ANGLES_ALPHA_BETA_GAMMA, ANGLES_GAMMA_BETA_ALPHA };
enum { READING_TEXT = 64 };

/* What a user can ask for. A zeroed one is the default, and "" means not given. */
struct read_options {
    enum angle_order angle_order;
    char energy_key[READING_TEXT];
    char forces_key[READING_TEXT];
    char stress_key[READING_TEXT];
    char energy_unit[READING_TEXT];
    char length_unit[READING_TEXT];
};

/* What a scan settles once for a whole file: the options, with the labels and units that it found
 * filled in. "" means that the file has no such label, or that its unit is unknown. A CON frame
 * is read in its own units; those here are the first frame's, to report. */
struct reading {
    enum frame_format format;
    struct read_options options;
    unsigned coding; /* of the file; see coding.h */
};

/* The stored form. Equal options give equal bytes. */
void read_options_encode(const struct read_options *options, struct bytes *out);
void read_options_decode(struct reader *in, struct read_options *options);
