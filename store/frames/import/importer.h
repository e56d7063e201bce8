/* The table of importers: the kinds of file that are turned into extended XYZ, which then takes
 * the way of any other text.
 *
 *     file -> decompress -> importer -> struct frame -> xyz_write() -> the caller's `write`
 *
 * To add one, write its row in a file of its own, as lammps_dump.c does, and list it here, in
 * importer.c and in enum importer_id. import.h has what such a file works with. */
#pragma once

#include "store/files/text_stream.h"
#include "store/frames/read_options.h"

struct import;

struct importer {
    const char *name;
    /* For fnmatch(), on a file's name. One in lower case matches in any case. */
    const char *patterns[3];
    bool (*has_magic)(struct view start);
    /* Whether a file with such a name is plainly another program's, by its first 64 KiB. NULL if
     * the name is not in wider use. */
    bool (*is_foreign)(const char *path, struct view start);
    bool needs_seeking;      /* it reads the import's `fd`, and not its `stream` */
    bool takes_unit_options; /* energy_unit and length_unit can overrule its eV and angstrom */
    enum status (*read)(struct import *import, struct error *err);
};

extern const struct importer IMPORTER_ASE_TRAJ, IMPORTER_ASE_DB, IMPORTER_ASE_LMDB,
    IMPORTER_LAMMPS_DUMP, IMPORTER_VASP_OUTCAR, IMPORTER_VASP_XML;

/* `id` must not be IMPORT_NONE. */
const struct importer *importer_of(enum importer_id id);

/* Each is IMPORT_NONE if there is no such row. `path` has no compression's suffix. */
enum importer_id importer_find_by_name(struct view path);
enum importer_id importer_find_by_magic(struct view start);

struct import_request {
    const struct importer *importer;
    int fd;
    uint64_t size;
    const char *scratch; /* a folder for temporary files */
    const struct read_options *options;
    bool allow_partial_tail;
    struct inflation_limits limits; /* of what is decompressed, and of the text that is made */
    /* Takes the next whole frames. A failure ends the import, and is its result. */
    enum status (*write)(void *context, struct view text, struct error *err);
    void *context;
};

/* Converts a file, in memory that depends on its largest frame alone. The same bytes and options
 * always give the same text. `*reading` becomes the options to read that text with. It appends to
 * `warnings`; see store/core/warnings.h. */
enum status importer_run(const struct import_request *request, struct read_options *reading,
                         struct bytes *warnings, struct error *err);
