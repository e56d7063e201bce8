/* The table of the fields of ASE's `Atoms`, and the place of each in a frame. */
#include "store/frames/import/ase_atoms.h"

#include <inttypes.h>
#include <math.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

typedef enum status take_fn(struct import *import, const struct ase_field *field,
                            struct error *err);

static enum status check_count(size_t count, size_t wanted, struct error *err)
{
    return count == wanted ? STATUS_OK : refuse(err, "it has %zu numbers, not %zu", count, wanted);
}

static enum status read_exactly(struct import *import, const struct ase_value *value, size_t wanted,
                                double **reals, struct error *err)
{
    size_t count;
    TRY(ase_value_reals(value, &import->arena, reals, &count, err));
    return check_count(count, wanted, err);
}

static enum status take_numbers(struct import *import, const struct ase_field *field,
                                struct error *err)
{
    double *reals;
    size_t count;
    TRY(ase_value_reals(&field->value, &import->arena, &reals, &count, err));
    int32_t *numbers = arena_alloc(&import->arena, count * sizeof *numbers);
    if (!numbers)
        return error_no_memory(err);
    for (size_t atom = 0; atom < count; atom++) {
        if (!(reals[atom] >= 0 && reals[atom] < ELEMENT_COUNT))
            return refuse(err, "%g is no atomic number", reals[atom]);
        numbers[atom] = (int32_t)reals[atom];
    }
    return import_set_atoms(import, numbers, count, err);
}

/* Sets one of `values` and `texts`. */
static enum status take_vectors(struct import *import, const struct ase_value *value,
                                const double **values, const struct view **texts, struct error *err)
{
    size_t wanted = 3 * import->frame.natoms;
    double *reals;
    if (value->texts) {
        *texts = value->texts;
        return check_count(value->text_count, wanted, err);
    }
    TRY(read_exactly(import, value, wanted, &reals, err));
    *values = reals;
    return STATUS_OK;
}

static enum status take_positions(struct import *import, const struct ase_field *field,
                                  struct error *err)
{
    return take_vectors(import, &field->value, &import->frame.positions, &import->position_texts,
                        err);
}

static enum status take_forces(struct import *import, const struct ase_field *field,
                               struct error *err)
{
    return take_vectors(import, &field->value, &import->frame.forces, &import->force_texts, err);
}

static enum status take_cell(struct import *import, const struct ase_field *field,
                             struct error *err)
{
    double *reals;
    TRY(read_exactly(import, &field->value, 9, &reals, err));
    memcpy(import->frame.cell, reals, sizeof import->frame.cell);
    return STATUS_OK;
}

static enum status take_pbc(struct import *import, const struct ase_field *field, struct error *err)
{
    double *reals;
    TRY(read_exactly(import, &field->value, 3, &reals, err));
    for (size_t axis = 0; axis < 3; axis++)
        import->frame.pbc[axis] = reals[axis] != 0;
    return STATUS_OK;
}

static enum status take_energy(struct import *import, const struct ase_field *field,
                               struct error *err)
{
    double *reals;
    TRY(read_exactly(import, &field->value, 1, &reals, err));
    import->frame.has_energy = isfinite(reals[0]);
    import->frame.energy = reals[0];
    if (!import->frame.has_energy)
        warnings_add(import->warnings, "some energies are not finite, so those frames have none");
    return STATUS_OK;
}

static enum status take_stress(struct import *import, const struct ase_field *field,
                               struct error *err)
{
    static const uint8_t VOIGT[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};
    double *reals;
    size_t count;
    TRY(ase_value_reals(&field->value, &import->arena, &reals, &count, err));
    if (count != 6 && count != 9)
        return refuse(err, "it has %zu numbers, not 6 or 9", count);
    for (size_t i = 0; i < 9; i++)
        import->frame.stress[i] = reals[count == 6 ? VOIGT[i] : i];
    import->frame.has_stress = true;
    return STATUS_OK;
}

static enum status take_fmax(struct import *import, const struct ase_field *field,
                             struct error *err)
{
    if (!raw_json_double(field->value.json, &import->frame.stated_fmax))
        return refuse(err, "it is not a number");
    return STATUS_OK;
}

static enum status add_key(struct import *import, const char *prefix, const struct ase_field *field,
                           struct error *err)
{
    TRY(import_add_key(import, prefix, field->name, err));
    return ase_value_write(&field->value, import, err);
}

static enum status take_key(struct import *import, const struct ase_field *field, struct error *err)
{
    return add_key(import, "row.", field, err);
}

/* With as many numbers for each atom. */
static enum status take_array(struct import *import, const struct ase_field *field,
                              struct error *err)
{
    size_t natoms = import->frame.natoms, count;
    double *reals;
    TRY(ase_value_reals(&field->value, &import->arena, &reals, &count, err));
    if (!natoms || !count || count % natoms)
        return count ? take_key(import, field, err) : STATUS_OK;
    return import_add_array(
        import, (struct atom_array){field->name, ARRAY_REAL, count / natoms, reals}, err);
}

static enum status take_tags(struct import *import, const struct ase_field *field,
                             struct error *err)
{
    size_t natoms = import->frame.natoms;
    double *reals;
    TRY(read_exactly(import, &field->value, natoms, &reals, err));
    int64_t *tags = arena_alloc(&import->arena, natoms * sizeof *tags);
    if (!tags)
        return error_no_memory(err);
    for (size_t atom = 0; atom < natoms; atom++) {
        if (!(fabs(reals[atom]) < 0x1p53))
            return refuse(err, "%g is no tag", reals[atom]);
        tags[atom] = (int64_t)reals[atom];
    }
    return import_add_array(import, (struct atom_array){field->name, ARRAY_INTEGER, 1, tags}, err);
}

/* Adds the axes of a constraint's mask, or all three, to the entries of the atoms that it names. */
static enum status mark_atoms(struct import *import, struct raw_json arguments, uint8_t *marks,
                              struct error *err)
{
    struct ase_value value = {0};
    double *reals, natoms = (double)import->frame.natoms;
    size_t count;
    unsigned axes = 7;
    if (ase_json_member(arguments, "mask", &value.json)) {
        TRY(read_exactly(import, &value, 3, &reals, err));
        axes = (reals[0] != 0) | (reals[1] != 0) << 1 | (reals[2] != 0) << 2;
    }
    if (!ase_json_member(arguments, "indices", &value.json) &&
        !ase_json_member(arguments, "a", &value.json))
        return refuse(err, "one names no atoms");
    TRY(ase_value_reals(&value, &import->arena, &reals, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (!(reals[i] >= -natoms && reals[i] < natoms) || reals[i] != floor(reals[i]))
            return refuse(err, "one names atom %g of %g", reals[i], natoms);
        marks[(size_t)(reals[i] < 0 ? reals[i] + natoms : reals[i])] |= (uint8_t)axes;
    }
    return STATUS_OK;
}

/* Old databases have a constraint's arguments beside its `__name__`, and may put its
 * module before that name. */
static bool describe_constraint(struct raw_json item, struct view *kind, struct raw_json *arguments)
{
    struct raw_json name;
    *arguments = item;
    if (!ase_json_member(item, "__name__", &name) &&
        (!ase_json_member(item, "name", &name) || !ase_json_member(item, "kwargs", arguments)))
        return false;
    if (name.kind != RAW_JSON_STRING)
        return false;
    *kind = (struct view){name.text.data + 1, name.text.size - 2};
    const char *dot =
        view_starts_with(*kind, view_of("ase.")) ? memrchr(kind->data, '.', kind->size) : NULL;
    *kind = view_after(*kind, dot ? (size_t)(dot + 1 - kind->data) : 0);
    return true;
}

static enum status take_constraints(struct import *import, const struct ase_field *field,
                                    struct error *err)
{
    struct ase_field list = *field;
    struct raw_json item, arguments;
    struct view text, kind;
    size_t natoms = import->frame.natoms;
    bool has_others = false;
    uint8_t *cartesian = arena_array(&import->arena, 2, natoms), *scaled = cartesian + natoms;
    if (!cartesian)
        return error_no_memory(err);
    if (raw_json_string(field->value.json, &import->arena, &text))
        TRY(ase_json_parse(&import->arena, text, &list.value.json, err));
    if (list.value.json.kind != RAW_JSON_ARRAY)
        return refuse(err, "it is not a list");
    for (struct view rest = list.value.json.text; raw_json_next_item(&rest, &item);) {
        if (!describe_constraint(item, &kind, &arguments))
            return refuse(err, "one lacks its name or its kwargs");
        if (view_is(kind, "FixAtoms") || view_is(kind, "FixCartesian")) {
            TRY(mark_atoms(import, arguments, cartesian, err));
        } else if (view_is(kind, "FixScaled")) {
            TRY(mark_atoms(import, arguments, scaled, err));
        } else {
            has_others = true;
            warnings_add(
                import->warnings,
                "the constraint \"%.*s\" is not one that \"fixed\" can say; the metadata's "
                "\"constraints\" has it",
                VIEW_ARGS(kind));
        }
    }
    for (size_t atom = 0; atom < natoms; atom++)
        import_fix_atom(import, atom, cartesian[atom]);
    TRY(import_fix_along_cell(import, scaled, err));
    return has_others ? take_key(import, &list, err) : STATUS_OK;
}

/* People keep labels among their own keys too. NULL for a key that is not one, or if the calculator
 * has given that label. */
static take_fn *find_label(struct import *import, const struct ase_field *field)
{
    const struct frame *frame = &import->frame;
    double *reals;
    if (view_is(field->name, "energy"))
        return frame->has_energy ? NULL : take_energy;
    if (view_is(field->name, "stress"))
        return frame->has_stress ? NULL : take_stress;
    if (view_is(field->name, "forces") && !import_has_forces(import))
        return take_forces;
    if (view_is(field->name, "fmax") && isnan(frame->stated_fmax))
        return take_fmax;
    bool is_vectors = view_contains_any_case(field->name, "force") &&
                      read_exactly(import, &field->value, 3 * frame->natoms, &reals,
                                   &(struct error){0}) == STATUS_OK;
    return is_vectors && frame->natoms ? take_array : NULL;
}

/* Each member of `info`, `key_value_pairs` or `data` is a key of the frame. */
static enum status take_members(struct import *import, const struct ase_field *field,
                                struct error *err)
{
    const char *prefix = view_is(field->name, "data") ? "data." : "info.";
    struct ase_field member = {.value.blob = field->value.blob};
    struct raw_json key;
    if (field->value.json.kind != RAW_JSON_OBJECT)
        return take_key(import, field, err);
    for (struct view rest = field->value.json.text;
         raw_json_next_member(&rest, &key, &member.value.json);) {
        if (!raw_json_string(key, &import->arena, &member.name))
            return error_no_memory(err);
        take_fn *take = find_label(import, &member);
        enum status status = take ? take(import, &member, err) : STATUS_BAD_FILE;
        TRY(status == STATUS_BAD_FILE ? add_key(import, prefix, &member, err) : status);
    }
    return STATUS_OK;
}

/* In the order in which they are taken. Of two keys with one name, the first keeps it. */
static const struct {
    const char *name;
    take_fn *take;
} FIELDS[] = {
    {"numbers", take_numbers},
    {"positions", take_positions},
    {"cell", take_cell},
    {"pbc", take_pbc},
    {"energy", take_energy},
    {"forces", take_forces},
    {"stress", take_stress},
    {"constraints", take_constraints},
    {"masses", take_array},
    {"momenta", take_array},
    {"tags", take_tags},
    {"initial_magmoms", take_array},
    {"initial_charges", take_array},
    {"magmoms", take_array},
    {"charges", take_array},
    {"energies", take_array},
    {"stresses", take_array},
    {"born_effective_charges", take_array},
    {"free_energy", take_key},
    {"dipole", take_key},
    {"magmom", take_key},
    {"info", take_members},
    {"key_value_pairs", take_members},
    {"data", take_members},
};

enum { REQUIRED_FIELDS = 2 };

/* What ASE writes where it has nothing to say. */
static bool is_blank_field(struct view name, struct ase_value value)
{
    return !value.array.bytes &&
           (value.json.kind == RAW_JSON_NULL || view_is(value.json.text, "{}") ||
            (view_is(name, "calculator") && raw_json_is(value.json, "unknown")));
}

enum status ase_atoms_add(struct ase_atoms *atoms, struct view name, struct ase_value value,
                          struct error *err)
{
    if (atoms->count == ASE_MAX_FIELDS)
        return refuse(err, "it has more than %d fields", ASE_MAX_FIELDS);
    if (!is_blank_field(name, value))
        atoms->fields[atoms->count++] = (struct ase_field){name, value};
    return STATUS_OK;
}

enum status ase_atoms_emit(const struct ase_atoms *atoms, struct import *import, struct error *err)
{
    bool is_taken[ASE_MAX_FIELDS] = {false};
    for (size_t row = 0; row < COUNT_OF(FIELDS); row++) {
        struct view name = view_of(FIELDS[row].name);
        size_t i = 0;
        while (i < atoms->count && !view_equals(atoms->fields[i].name, name))
            i++;
        if (i == atoms->count && row < REQUIRED_FIELDS)
            return refuse(err, "it has no %s", name.data);
        if (i == atoms->count)
            continue;
        is_taken[i] = true;
        if (FIELDS[row].take(import, &atoms->fields[i], err) != STATUS_OK)
            return error_context(err, "%s", name.data);
    }
    for (size_t i = 0; i < atoms->count; i++)
        if (!is_taken[i])
            TRY(take_key(import, &atoms->fields[i], err));
    return import_emit(import, err);
}

/* Nearly all of a row is its positions and forces, so their numbers are only walked once. */
static bool take_long_member(struct view *rest, bool is_first, const char *name,
                             struct arena *arena, struct ase_value *value)
{
    struct view text = *rest;
    if (text.size < 2 || text.data[0] != (is_first ? '{' : ','))
        return false;
    text = view_after(text, 1 + (text.data[1] == ' '));
    size_t size = strlen(name);
    if (text.size < size + 3 || text.data[0] != '"' || memcmp(text.data + 1, name, size) != 0 ||
        memcmp(text.data + 1 + size, "\":", 2) != 0)
        return false;
    text = view_after(text, size + 3);
    if (!ase_value_take_texts(&text, arena, value))
        return false;
    *rest = view_trim(text);
    return true;
}

/* Replaces the fields with `id` and the members of an object, and leaves `*rest` where it stops. */
static enum status add_members(struct ase_atoms *atoms, const char *id, struct view *rest,
                               struct arena *arena, struct error *err)
{
    struct ase_value value = {{RAW_JSON_NUMBER, view_of(id)}};
    struct raw_json key;
    struct view name;
    atoms->count = 0;
    TRY(ase_atoms_add(atoms, view_of("id"), value, err));
    for (bool is_first = true;; is_first = false) {
        value = (struct ase_value){0};
        if (take_long_member(rest, is_first, "positions", arena, &value))
            name = view_of("positions");
        else if (take_long_member(rest, is_first, "forces", arena, &value))
            name = view_of("forces");
        else if (!raw_json_next_member(rest, &key, &value.json))
            return STATUS_OK;
        else if (!raw_json_string(key, arena, &name))
            return error_no_memory(err);
        TRY(ase_atoms_add(atoms, name, value, err));
    }
}

enum status ase_atoms_emit_json(struct view text, uint64_t id, struct import *import,
                                struct error *err)
{
    struct ase_atoms atoms;
    struct raw_json object;
    struct view rest = {ase_json_copy(&import->arena, text), text.size};
    const char *number = arena_printf(&import->arena, "%" PRIu64, id);
    if (!number || !rest.data)
        return error_no_memory(err);
    /* A walk checks each member, so one that reaches the end needs no other pass over the text. */
    TRY(add_members(&atoms, number, &rest, &import->arena, err));
    if (!view_is(rest, "}")) {
        TRY(ase_json_parse(&import->arena, text, &object, err));
        TRY(add_members(&atoms, number, &object.text, &import->arena, err));
    }
    return ase_atoms_emit(&atoms, import, err);
}
