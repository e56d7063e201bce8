/* Collects the parts of the frame that an importer is filling, and writes it as extended XYZ. */
#include "store/frames/import/import.h"

#include "store/frames/formats/xyz/xyz.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum { ALL_AXES = 7 };

void import_begin_frame(struct import *import)
{
    arena_reset(&import->arena);
    import->frame = (struct frame){.stated_fmax = NAN};
    import->position_texts = import->force_texts = NULL;
    import->arrays.size = import->keys.size = import->metadata.size = 0;
    import->json = (struct bulk_json){.out = &import->metadata};
    bulk_json_object(&import->json, NULL);
}

enum status import_set_atoms(struct import *import, const int32_t *numbers, size_t natoms,
                             struct error *err)
{
    if (natoms > FRAME_MAX_ATOMS)
        return error_set(err, STATUS_BAD_FILE, "a frame may have at most %d atoms, not %zu",
                         FRAME_MAX_ATOMS, natoms);
    struct frame *frame = &import->frame;
    struct view *symbols = arena_alloc(&import->arena, natoms * sizeof *symbols);
    uint64_t *ids = arena_alloc(&import->arena, natoms * sizeof *ids);
    frame->fixed = arena_array(&import->arena, natoms, 1);
    if (!symbols || !ids || !frame->fixed)
        return error_no_memory(err);
    for (size_t atom = 0; atom < natoms; atom++) {
        bool is_alike = atom && numbers[atom] == numbers[atom - 1];
        symbols[atom] = is_alike ? symbols[atom - 1] : view_of(element_symbol(numbers[atom]));
        ids[atom] = atom;
    }
    frame->natoms = natoms;
    frame->numbers = numbers;
    frame->symbols = symbols;
    frame->atom_ids = ids;
    return STATUS_OK;
}

void import_fix_atom(struct import *import, size_t atom, unsigned axes)
{
    ((uint8_t *)import->frame.fixed)[atom] |= (uint8_t)axes;
}

/* An atom moves along the cell vectors that are not in `axes`. If those lie along as many Cartesian
 * axes, it is fixed along the others, which are returned. Otherwise 0. */
static unsigned cartesian_axes(const double cell[9], unsigned axes)
{
    unsigned moves = 0;
    for (size_t i = 0; i < 9; i++)
        if (!(axes >> i / 3 & 1) && cell[i] != 0)
            moves |= 1U << i % 3;
    unsigned fixed = ALL_AXES & ~moves;
    return __builtin_popcount(fixed) == __builtin_popcount(axes) ? fixed : 0;
}

enum status import_fix_along_cell(struct import *import, const uint8_t *axes, struct error *err)
{
    size_t natoms = import->frame.natoms;
    bool is_slanted = false;
    for (size_t atom = 0; atom < natoms; atom++) {
        unsigned fixed = axes[atom] ? cartesian_axes(import->frame.cell, axes[atom]) : 0;
        import_fix_atom(import, atom, fixed);
        is_slanted |= axes[atom] && !fixed;
    }
    if (!is_slanted)
        return STATUS_OK;
    bool *flags = arena_alloc(&import->arena, 3 * natoms);
    if (!flags)
        return error_no_memory(err);
    for (size_t i = 0; i < 3 * natoms; i++)
        flags[i] = axes[i / 3] >> i % 3 & 1;
    warnings_add(import->warnings,
                 "some atoms are fixed along cell vectors that are not x, y or z, which \"fixed\" "
                 "cannot say; the array \"fixed_cell_axes\" has that");
    return import_add_array(
        import, (struct atom_array){view_of("fixed_cell_axes"), ARRAY_LOGICAL, 3, flags}, err);
}

/* Whether the writer has a column of this name, or the reader would give it a meaning. */
static bool is_column_taken(const struct import *import, struct view name)
{
    static const char *const OWN[] = {"species", "pos", "Z", "numbers", "move_mask", "atom_id"};
    const struct atom_array *arrays = (const struct atom_array *)import->arrays.data;
    for (size_t i = 0; i < import->arrays.size / sizeof *arrays; i++)
        if (view_equals(arrays[i].name, name))
            return true;
    for (size_t i = 0; i < COUNT_OF(OWN); i++)
        if (name.size > 1 ? view_is_any_case(name, OWN[i]) : view_is(name, OWN[i]))
            return true;
    return (import_has_forces(import) && view_is(name, "forces")) ||
           (import->frame.masses && view_is(name, "masses")) ||
           (import->frame.velocities && (view_is(name, "velocities") || view_is(name, "momenta")));
}

enum status import_add_array(struct import *import, struct atom_array array, struct error *err)
{
    const struct atom_array *arrays = (const struct atom_array *)import->arrays.data;
    size_t count = import->arrays.size / sizeof *arrays, fields = array.width;
    for (size_t i = 0; i < count; i++)
        fields += arrays[i].width;
    if (fields > IMPORT_MAX_KEYS)
        return error_set(err, STATUS_BAD_FILE, "an atom may have at most %d values",
                         IMPORT_MAX_KEYS);
    char *name = arena_copy(&import->arena, array.name);
    for (size_t i = 0; name && i < array.name.size; i++)
        if (!isalnum((unsigned char)name[i]) && name[i] != '-' && name[i] != '.')
            name[i] = '_';
    while (name && (!*name || is_column_taken(import, view_of(name))))
        name = arena_printf(&import->arena, "%s_%zu", name, count + 1);
    if (!name)
        return error_no_memory(err);
    array.name = view_of(name);
    bytes_put(&import->arrays, &array, sizeof array);
    return bytes_status(&import->arrays, err);
}

static bool is_key_taken(const struct import *import, struct view name)
{
    const struct view *keys = (const struct view *)import->keys.data;
    for (size_t i = 0; i < import->keys.size / sizeof *keys; i++)
        if (view_equals(keys[i], name))
            return true;
    return false;
}

enum status import_add_key(struct import *import, const char *prefix, struct view name,
                           struct error *err)
{
    enum { MAX_PREFIXES = 8 };
    if (import->keys.size / sizeof name >= IMPORT_MAX_KEYS)
        return error_set(err, STATUS_BAD_FILE, "a frame may have at most %d keys", IMPORT_MAX_KEYS);
    for (int tries = 0; is_key_taken(import, name); tries++) {
        if (tries == MAX_PREFIXES)
            return error_set(err, STATUS_BAD_FILE, "the key \"%.*s\" is repeated", VIEW_ARGS(name));
        char *longer = arena_printf(&import->arena, "%s%.*s", prefix, (int)name.size, name.data);
        if (!longer)
            return error_no_memory(err);
        name = view_of(longer);
    }
    bytes_put(&import->keys, &name, sizeof name);
    bulk_json_key(&import->json, name);
    return bytes_status(&import->keys, err);
}

enum status import_add_reals(struct import *import, const char *name, const double *values,
                             size_t count, struct error *err)
{
    TRY(import_add_key(import, RENAMED_PREFIX, view_of(name), err));
    if (count != 1)
        bulk_json_array(&import->json, NULL);
    for (size_t i = 0; i < count; i++)
        bulk_json_double(&import->json, NULL, values[i]);
    if (count != 1)
        bulk_json_array_end(&import->json);
    return STATUS_OK;
}

/* Of values or else of texts, where only "nan" and "inf" end in a letter. */
static enum status check_finite(const double *values, const struct view *texts, size_t count,
                                const char *what, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (values ? !isfinite(values[i]) : texts[i].data[texts[i].size - 1] > '9')
            return error_set(err, STATUS_BAD_FILE, "%s %zu is not finite", what, i / 3 + 1);
    return STATUS_OK;
}

enum status import_flush(struct import *import, struct error *err)
{
    const struct import_request *request = import->request;
    import->written += import->text.size;
    TRY(inflation_check(request->limits, import->written, request->size, err));
    TRY(request->write(request->context, bytes_view(&import->text), err));
    import->text.size = 0;
    return STATUS_OK;
}

enum status import_emit(struct import *import, struct error *err)
{
    /* With no label named, a key called as one is kept, under another name. */
    static const struct read_options NO_LABELS;
    struct key_rules rules = {.options = &NO_LABELS,
                              .is_reserved = xyz_is_reserved_key,
                              .position_texts = import->position_texts,
                              .force_texts = import->force_texts};
    struct frame *frame = &import->frame;
    size_t before = import->text.size;
    TRY(check_finite(frame->positions, import->position_texts, 3 * frame->natoms,
                     "the position of atom", err));
    TRY(check_finite(frame->cell, NULL, 9, "cell vector", err));
    bulk_json_object_end(&import->json);
    TRY(bytes_status(&import->metadata, err));
    frame->metadata = (struct raw_json){RAW_JSON_OBJECT, bytes_view(&import->metadata)};
    frame->arrays = (const struct atom_array *)import->arrays.data;
    frame->array_count = import->arrays.size / sizeof *frame->arrays;
    TRY(xyz_write(frame, &rules, &import->arena, &import->text, err));
    TRY(bytes_status(&import->text, err));
    if (import->text.size - before > FRAME_MAX_BYTES)
        return error_set(err, STATUS_BAD_FILE, "a frame may have at most %d MiB of text",
                         FRAME_MAX_BYTES >> 20);
    import->frames++;
    import_begin_frame(import);
    return import->text.size < IMPORT_BLOCK_BYTES ? STATUS_OK : import_flush(import, err);
}
