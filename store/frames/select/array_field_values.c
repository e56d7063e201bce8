/* Writes one frame's rows of one array of a batch. */
#include "store/frames/select/array_fields.h"

#include <math.h>

/* NULL stands for a frame that lacks them. */
static void put_reals(const struct array_field *field, const double *values, size_t count,
                      void *out)
{
    float *narrow = out;
    double *wide = out;
    if (field->dtype->bits == 32)
        for (size_t i = 0; i < count; i++)
            narrow[i] = values ? (float)values[i] : NAN;
    else if (values)
        memcpy(wide, values, count * sizeof *values);
    else
        for (size_t i = 0; i < count; i++)
            wide[i] = NAN;
}

static void put_key(const struct array_field *field, const struct array_field_source *source,
                    void *out)
{
    struct frame_key_values values;
    size_t at = source->index - source->group->first_frame;
    frame_key_load(&field->key, source->group, &values);
    frame_key_take_not_finite(&field->key, (uint64_t)1 << at, &values);
    double value = (values.numbers | values.bools) >> at & 1 ? values.number[at] : NAN;
    if (frame_key_type(&field->key) == KEY_IS_COUNT)
        *(int64_t *)out = (int64_t)value;
    else
        *(double *)out = value;
}

static void put_fixed(const struct frame *frame, bool *restrict out)
{
    const uint8_t *masks = frame->fixed;
    for (size_t atom = 0, count = frame->natoms; atom < count; atom++, out += 3) {
        out[0] = masks[atom] & 1;
        out[1] = masks[atom] & 2;
        out[2] = masks[atom] & 4;
    }
}

static enum status refuse_length(const struct array_field *field, size_t length, struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "\"%.*s\" has %zu values in a row here, but %zu in other stored frames, so it "
                     "makes no array; read it as JSON",
                     VIEW_ARGS(field->name), length, array_field_row_bytes(field) / sizeof(double));
}

static enum status put_atom_array(const struct array_field *field,
                                  const struct array_field_source *source, double *out,
                                  struct error *err)
{
    const struct frame *frame = source->frame;
    size_t width = array_field_row_bytes(field) / sizeof *out, count = source->natoms * width;
    size_t first = source->first_atom * width;
    const struct atom_array *array = NULL;
    for (size_t i = 0; i < frame->array_count; i++)
        if (frame->arrays[i].type != ARRAY_STRING &&
            view_equals(frame->arrays[i].name, field->key.name))
            array = &frame->arrays[i];
    if (array && array->width != width)
        return refuse_length(field, array->width, err);
    if (!array || array->type == ARRAY_REAL)
        put_reals(field, array ? (const double *)array->values + first : NULL, count, out);
    else
        for (size_t i = 0; i < count; i++)
            out[i] = array->type == ARRAY_INTEGER
                         ? (double)((const int64_t *)array->values)[first + i]
                         : ((const bool *)array->values)[first + i];
    return STATUS_OK;
}

static enum status put_list(const struct array_field *field, const struct frame *frame, double *out,
                            struct error *err)
{
    struct raw_json key, value;
    struct view name;
    struct arena arena = {0};
    size_t length = 0;
    for (struct view rest = frame->metadata.text; raw_json_next_member(&rest, &key, &value);)
        if (raw_json_string(key, &arena, &name) && view_equals(name, field->key.name))
            length = frame_metadata_numbers(value, out, field->dims[0]);
    arena_close(&arena);
    if (!length)
        put_reals(field, NULL, field->dims[0], out);
    return !length || length == field->dims[0] ? STATUS_OK : refuse_length(field, length, err);
}

static void put_from_frame(const struct array_field *field, const struct frame *frame, void *out)
{
    size_t atoms = frame->natoms;
    switch (field->kind) {
    case FIELD_ENERGY:
        put_reals(field, frame->has_energy ? &frame->energy : NULL, 1, out);
        break;
    case FIELD_CELL:
        put_reals(field, frame->cell, 9, out);
        break;
    case FIELD_STRESS:
        put_reals(field, frame->has_stress ? frame->stress : NULL, 9, out);
        break;
    case FIELD_PBC:
        memcpy(out, frame->pbc, sizeof frame->pbc);
        break;
    case FIELD_POSITIONS:
        put_reals(field, frame->positions, 3 * atoms, out);
        break;
    case FIELD_FORCES:
        put_reals(field, frame->forces, 3 * atoms, out);
        break;
    case FIELD_VELOCITIES:
        put_reals(field, frame->velocities, 3 * atoms, out);
        break;
    case FIELD_NUMBERS:
        memcpy(out, frame->numbers, atoms * sizeof *frame->numbers);
        break;
    case FIELD_FIXED:
        put_fixed(frame, out);
        break;
    default:
        memcpy(out, frame->atom_ids, atoms * sizeof *frame->atom_ids);
    }
}

enum status array_field_write(const struct array_field *field,
                              const struct array_field_source *source, void *out, struct error *err)
{
    if (field->per_atom && !source->natoms)
        return STATUS_OK;
    if (field->kind == FIELD_ATOM_ARRAY)
        return put_atom_array(field, source, out, err);
    if (field->kind == FIELD_LIST)
        return put_list(field, source->frame, out, err);
    if (field->kind == FIELD_PTR)
        *(int64_t *)out = (int64_t)(source->atoms_before + source->natoms);
    else if (field->kind == FIELD_FRAME)
        *(int64_t *)out = (int64_t)source->index;
    else if (field->kind == FIELD_TRAJECTORY)
        *(int32_t *)out = source->trajectory;
    else if (field->kind == FIELD_NATOMS)
        *(int64_t *)out = (int64_t)source->natoms;
    else if (field->kind == FIELD_CATEGORY)
        *(int32_t *)out = field->categories[source->position];
    else if (field->kind == FIELD_KEY)
        put_key(field, source, out);
    else
        put_from_frame(field, source->frame, out);
    return STATUS_OK;
}
