/* How the text of a trajectory is to be understood. The structs are plain data. */
#pragma once

#include "base/bytes.h"

/* The values are stored, so add a new one at the end. frame_format.c has a row for each. */
enum frame_format_id { FORMAT_CON, FORMAT_XYZ, FORMAT_COUNT };

enum angle_order { ANGLES_ALPHA_BETA_GAMMA, ANGLES_GAMMA_BETA_ALPHA };

/* A user chooses one of the first two. A scan settles DIALECT_AUTO as what it found. The values are
 * stored. */
enum dialect_id {
    DIALECT_AUTO,
    DIALECT_NONE,
    DIALECT_PLAIN, /* no program's mark, but something else that only auto reads, such as "OW" */
    DIALECT_IPI,   /* from here on, xyz_dialects.c has a row for each */
    DIALECT_CP2K,
    DIALECT_XTB,
    DIALECT_ORCA,
    DIALECT_CPPTRAJ,
    DIALECT_LAMMPS,
    DIALECT_COUNT,
};

/* The kind of file that a trajectory's text was made from. The values are stored, so add a new one
 * at the end. importer.c has a row for each. */
enum importer_id {
    IMPORT_NONE,
    IMPORT_ASE_TRAJ,
    IMPORT_ASE_DB,
    IMPORT_ASE_LMDB,
    IMPORT_LAMMPS_DUMP,
    IMPORT_VASP_OUTCAR,
    IMPORT_VASP_XML,
    IMPORT_COUNT,
};

enum { READ_OPTION_BYTES = 64, TYPE_MAP_BYTES = 768, LAMMPS_UNITS_BYTES = 16 };

/* What a user can ask for. A zeroed one is the default, and "" means not given. */
struct read_options {
    enum angle_order angle_order;
    char energy_key[READ_OPTION_BYTES];
    char forces_key[READ_OPTION_BYTES];
    char stress_key[READ_OPTION_BYTES];
    char energy_unit[READ_OPTION_BYTES];
    char length_unit[READ_OPTION_BYTES];
    char type_map[TYPE_MAP_BYTES];         /* see type_map.h */
    char lammps_units[LAMMPS_UNITS_BYTES]; /* see lammps_units.h */
    enum dialect_id dialect;
    enum importer_id imported_from; /* set by the ingest, never by a user */
    /* Set by a scan for DIALECT_IPI, whose frames each state their own: the first's, to report. */
    char stated_length_unit[sizeof "angstrom"];
};

/* What a scan settles once for a whole file: the options, with the labels and units that it found
 * filled in. "" means that the file has no such label, or that its unit is unknown. A CON frame
 * is read in its own units; those here are the first frame's, to report. */
struct read_settings {
    enum frame_format_id format;
    struct read_options options;
    unsigned encoding; /* of the file; see encoding.h */
};

bool read_options_equal(const struct read_options *a, const struct read_options *b);

/* The stored form. Equal options give equal bytes. */
void read_options_encode(const struct read_options *options, struct bytes *out);
void read_options_decode(struct reader *in, struct read_options *options);
