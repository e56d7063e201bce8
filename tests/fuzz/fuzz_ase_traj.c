/* A trajectory of ASE's. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/import_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    return check_import(input, &IMPORTER_ASE_TRAJ, arena);
}
