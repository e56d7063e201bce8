/* A text dump of LAMMPS. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/import_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    return check_import(input, &IMPORTER_LAMMPS_DUMP, arena);
}
