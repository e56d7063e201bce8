/* A row of ASE's databases, once SQLite or LMDB has given it up: JSON alone, as LMDB has it, or a
 * line of JSON and then the blob that its arrays may point into. */
#include "store/frames/import/ase_atoms.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/import_checks.h"

static enum status read_row(struct import *import, struct error *err)
{
    struct ase_atoms atoms = {0};
    struct ase_value value = {0};
    struct raw_json object, key;
    struct view line, name;
    TRY(import_line(import, &line, err));
    if (import->unterminated)
        return ase_atoms_emit_json(line, 1, import, err);
    TRY(ase_json_parse(&import->arena, line, &object, err));
    TRY(import_line(import, &value.blob, err));
    for (struct view rest = object.text; raw_json_next_member(&rest, &key, &value.json);) {
        FUZZ_CHECK(raw_json_string(key, &import->arena, &name));
        TRY(ase_atoms_add(&atoms, name, value, err));
    }
    return ase_atoms_emit(&atoms, import, err);
}

bool fuzz_one(struct view input, struct arena *arena)
{
    static const struct importer ROW = {.read = read_row};
    return check_import(input, &ROW, arena);
}
