/* Makes frames of VASP's ionic steps, and counts those that a user must be told of. */
#include "store/frames/import/vasp_run.h"

#include "store/frames/text/rows.h"
#include "store/frames/type_map.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

void vasp_step_clear(struct vasp_step *step)
{
    *step = (struct vasp_step){NAN, NAN, NAN};
}

int32_t vasp_element(struct import *import, struct view name)
{
    struct view symbol = {name.data, 0};
    while (symbol.size < name.size && isalpha((unsigned char)name.data[symbol.size]))
        symbol.size++;
    int number = type_map_find(import->request->options->type_map, name);
    number = number < 0 ? element_find(symbol) : number;
    if (number > 0)
        return number;
    warnings_add(import->warnings,
                 "the species \"%.*s\" is no element, so its atoms have the atomic number 0; give "
                 "its element with type_map",
                 VIEW_ARGS(name));
    return 0;
}

/* In "1.50123.25" the next number's first digits were taken for decimals. */
static bool split_touching(struct view number, int decimals, struct view *text, double *value)
{
    const char *point = memchr(number.data, '.', number.size);
    size_t size = point ? (size_t)(point + 1 - number.data) + (size_t)decimals : SIZE_MAX;
    if (size > number.size)
        return false;
    *text = (struct view){number.data + size, text->size + number.size - size};
    return decimal_read(view_trim((struct view){number.data, size}), value);
}

bool vasp_take_reals(struct import *import, struct view *text, int decimals, double *values,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct view number = *text;
        if (import_take_real(text, &values[i])) {
            number.size -= text->size;
            if (!text->size || is_blank(text->data[0]) || text->data[0] == '-' ||
                text->data[0] == '*' ||
                (text->data[0] == '.' && split_touching(number, decimals, text, &values[i])))
                continue;
            return false;
        }
        if (!text->size || text->data[0] != '*')
            return false;
        warnings_add(import->warnings, "some numbers overflowed to asterisks; such an energy or "
                                       "stress is left out, and such a force is NaN");
        while (i < count)
            values[i++] = NAN;
    }
    return true;
}

enum status vasp_run_emit(struct vasp_run *run, const struct vasp_step *step, struct import *import,
                          struct error *err)
{
    struct frame *frame = &import->frame;
    bool has_run_out =
        step->has_run_out || (run->most_iterations && step->iterations >= run->most_iterations);
    if (has_run_out && !run->unconverged++)
        run->first_unconverged = import->frames;
    frame->pbc[0] = frame->pbc[1] = frame->pbc[2] = true;
    frame->has_energy = isfinite(step->energy);
    frame->energy = step->energy;
    frame->has_stress = step->has_stress;
    for (size_t i = 0; i < 9; i++) {
        frame->stress[i] = step->stress[i] * -KILOBAR;
        frame->has_stress &= isfinite(frame->stress[i]) != 0;
    }
    if (isfinite(step->free_energy))
        TRY(import_add_reals(import, "free_energy", &step->free_energy, 1, err));
    if (isfinite(step->fermi_energy))
        TRY(import_add_reals(import, "efermi", &step->fermi_energy, 1, err));
    TRY(import_add_key(import, "", view_of("converged"), err));
    bulk_json_bool(&import->json, NULL, !has_run_out);
    enum status status = import_emit(import, err);
    if (status == STATUS_BAD_FILE)
        return error_at_line(err, import->line, "in the step that ends here, %s", err->message);
    return status;
}

enum status vasp_run_finish(struct vasp_run *run, enum status status, struct import *import,
                            struct error *err)
{
    bytes_close(&run->numbers);
    TRY(status);
    if (run->predicted && !import->frames)
        return error_set(err, STATUS_BAD_FILE,
                         "all %" PRIu64 " steps are machine-learned, and such steps are left out",
                         run->predicted);
    if (run->without_atoms && !import->frames)
        return error_set(err, STATUS_BAD_FILE,
                         "none of its %" PRIu64 " steps has positions, as with NWRITE=0",
                         run->without_atoms);
    if (run->unconverged)
        warnings_add(import->warnings,
                     "in %" PRIu64 " frames, first in frame %" PRIu64 ", the electronic steps ran "
                     "out at NELM; they have converged=false",
                     run->unconverged, run->first_unconverged);
    if (run->predicted)
        warnings_add(import->warnings, "%" PRIu64 " machine-learned steps are left out",
                     run->predicted);
    if (run->without_atoms)
        warnings_add(import->warnings,
                     "%" PRIu64 " steps have no positions, as with NWRITE=0, and are left out",
                     run->without_atoms);
    return STATUS_OK;
}
