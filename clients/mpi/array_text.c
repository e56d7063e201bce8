/* Checks a caller's arrays, and writes them through the XYZ writer. */
#include "clients/mpi/array_text.h"

#include "clients/mpi/spool.h"
#include "store/frames/formats/frame_convert.h"

#include <math.h>

/* Sets what all frames have in common. */
static enum status describe_atoms(struct array_text *arrays, struct error *err)
{
    struct frame *frame = &arrays->frame;
    size_t atoms = arrays->atoms;
    if (atoms && (!arrays->numbers || !arrays->positions))
        return error_set(err, STATUS_BAD_REQUEST, "frames need their numbers and positions");
    struct view *symbols = arena_array(&arrays->arena, atoms, sizeof *symbols);
    uint64_t *ids = arena_array(&arrays->arena, atoms, sizeof *ids);
    uint8_t *fixed = arena_array(&arrays->arena, atoms, sizeof *fixed);
    if (!symbols || !ids || !fixed)
        return error_no_memory(err);
    for (size_t atom = 0; atom < atoms; atom++) {
        int number = arrays->numbers[atom];
        if (number < 0 || number >= ELEMENT_COUNT)
            return error_set(err, STATUS_BAD_REQUEST,
                             "atom %zu has the atomic number %d, which is not from 0 to %d", atom,
                             number, ELEMENT_COUNT - 1);
        symbols[atom] = view_of(element_symbol(number));
        ids[atom] = atom;
    }
    *frame = (struct frame){atoms,
                            symbols,
                            arrays->numbers,
                            .fixed = fixed,
                            .atom_ids = ids,
                            .has_energy = arrays->energies,
                            .stated_fmax = NAN};
    for (size_t axis = 0; axis < 3; axis++)
        frame->pbc[axis] = arrays->pbc ? arrays->pbc[axis] != 0 : arrays->cells != NULL;
    return STATUS_OK;
}

/* Told now, such a value costs one call; at the commit it would fail the whole trajectory. */
static enum status check_finite(const double *values, size_t count, const char *what, size_t frame,
                                struct error *err)
{
    for (size_t i = 0; values && i < count; i++)
        if (!isfinite(values[i]))
            return error_set(err, STATUS_BAD_REQUEST, "frame %zu has %s that is not finite", frame,
                             what);
    return STATUS_OK;
}

static enum status write_frame(struct array_text *arrays, size_t index, struct error *err)
{
    static const double NO_ATOMS[3];
    struct frame *frame = &arrays->frame;
    size_t values = 3 * arrays->atoms;
    frame->positions = values ? arrays->positions + index * values : NO_ATOMS;
    frame->forces = arrays->forces ? arrays->forces + index * values : NULL;
    frame->energy = arrays->energies ? arrays->energies[index] : 0;
    if (arrays->cells)
        memcpy(frame->cell, arrays->cells + 9 * index, sizeof frame->cell);
    TRY(check_finite(frame->positions, values, "a position", index, err));
    TRY(check_finite(frame->forces, values, "a force", index, err));
    TRY(check_finite(frame->cell, 9, "a cell", index, err));
    TRY(check_finite(&frame->energy, 1, "an energy", index, err));
    struct arena scratch = {0};
    enum status status = frame_convert(frame, &(struct read_settings){FORMAT_XYZ}, FORMAT_XYZ,
                                       &scratch, &arrays->text, err);
    arena_close(&scratch);
    return status;
}

enum status array_text_next(void *context, struct view *part, struct error *err)
{
    struct array_text *arrays = context;
    if (arrays->frames && !arrays->next)
        TRY(describe_atoms(arrays, err));
    bytes_clear(&arrays->text);
    while (arrays->next < arrays->frames && arrays->text.size < SPOOL_CHUNK_BYTES)
        TRY(write_frame(arrays, arrays->next++, err));
    *part = bytes_view(&arrays->text);
    return STATUS_OK;
}

void array_text_close(struct array_text *arrays)
{
    arena_close(&arrays->arena);
    bytes_close(&arrays->text);
}
