/* Writes a frame as CON. The format lists atoms by type, so they are grouped first. */
#include "store/frames/formats/con/con.h"

#include "base/number.h"
#include "store/frames/cell.h"
#include "store/frames/elements.h"
#include "store/frames/formats/con/con_header.h"
#include "store/json/bulk_json.h"

#include <ctype.h>
#include <math.h>

/* The atoms of each type are a chain, in their original order. */
struct atom_type {
    size_t first;
    size_t last;
    size_t count;
};

/* The frame being written, with its atoms grouped by type. */
struct con_writer {
    const struct frame *frame;
    struct bytes *out;
    struct atom_type *types;
    size_t type_count;
    size_t *next; /* [natoms] */
    struct atom_array sections[CON_MAX_SECTIONS];
    size_t section_count;
};

static double mass_of(const struct frame *frame, size_t atom)
{
    double mass = frame_atom_mass(frame, atom);
    return isfinite(mass) ? mass : element_mass(frame->numbers[atom]);
}

static void join_type(struct con_writer *writer, size_t index, size_t atom)
{
    struct atom_type *type = &writer->types[index];
    if (index == writer->type_count)
        writer->types[writer->type_count++] = (struct atom_type){.first = atom};
    else
        writer->next[type->last] = atom;
    type->last = atom;
    type->count++;
}

/* A type has one symbol and one mass. */
static enum status find_types(struct con_writer *writer, struct arena *arena, struct error *err)
{
    const struct frame *frame = writer->frame;
    size_t most = frame->natoms < CON_MAX_TYPES ? frame->natoms : CON_MAX_TYPES, atom = 0;
    writer->types = arena_alloc(arena, most * sizeof *writer->types);
    writer->next = arena_array(arena, frame->natoms, sizeof *writer->next);
    if (!writer->types || !writer->next)
        return error_no_memory(err);
    struct dictionary known = {0};
    struct bytes key = {0};
    for (; atom < frame->natoms; atom++) {
        key.size = 0;
        bytes_put(&key, &(double){mass_of(frame, atom)}, sizeof(double));
        bytes_put_view(&key, frame->symbols[atom]);
        size_t index = dictionary_find_or_add(&known, bytes_view(&key));
        if (index == CON_MAX_TYPES)
            break;
        join_type(writer, index, atom);
    }
    enum status status = key.failed ? error_no_memory(err) : dictionary_status(&known, err);
    bytes_close(&key);
    dictionary_close(&known);
    if (status == STATUS_OK && atom < frame->natoms)
        return error_set(err, STATUS_BAD_REQUEST,
                         "the frame has more than %d pairs of species and mass, which CON cannot "
                         "hold; ask for format=extxyz",
                         CON_MAX_TYPES);
    return status;
}

/* Adds the array if CON has a section for it, and can hold its values. */
static void offer_section(struct con_writer *writer, struct atom_array array)
{
    if (view_is(array.name, "charge")) /* as ASE writes it */
        array.name = view_of("charges");
    if (!array.values || !writer->frame->natoms || array.type != ARRAY_REAL ||
        array.width != con_section_width(array.name))
        return;
    for (size_t i = 0; i < writer->section_count; i++)
        if (view_equals(writer->sections[i].name, array.name))
            return;
    const double *values = array.values;
    bool is_signed = !view_is(array.name, "spreads");
    for (size_t i = 0; i < writer->frame->natoms * array.width; i++)
        if (!isfinite(values[i]) || (!is_signed && values[i] < 0))
            return;
    writer->sections[writer->section_count++] = array;
}

static void find_sections(struct con_writer *writer)
{
    const struct frame *frame = writer->frame;
    offer_section(writer,
                  (struct atom_array){view_of("velocities"), ARRAY_REAL, 3, frame->velocities});
    offer_section(writer, (struct atom_array){view_of("forces"), ARRAY_REAL, 3, frame->forces});
    for (size_t i = 0; i < frame->array_count; i++)
        if (!view_is(frame->arrays[i].name, "forces")) /* another column was chosen over it */
            offer_section(writer, frame->arrays[i]);
}

static void write_matrix(struct bulk_json *json, const char *key, const double matrix[9])
{
    bulk_json_array(json, key);
    for (size_t row = 0; row < 3; row++) {
        bulk_json_array(json, NULL);
        for (size_t i = 0; i < 3; i++)
            bulk_json_double(json, NULL, matrix[3 * row + i]);
        bulk_json_array_end(json);
    }
    bulk_json_array_end(json);
}

/* Version 3.0, whose velocities are in the same time unit as ours, so that they stay exact. */
static void write_own_keys(const struct con_writer *writer, struct bulk_json *json)
{
    const struct frame *frame = writer->frame;
    bulk_json_u64(json, "con_spec_version", 3);
    bulk_json_raw(json, "units", view_of("{\"length\":\"angstrom\",\"energy\":\"eV\"}"));
    bulk_json_array(json, "sections");
    for (size_t i = 0; i < writer->section_count; i++)
        bulk_json_view(json, NULL, writer->sections[i].name);
    bulk_json_array_end(json);
    bulk_json_array(json, "pbc");
    for (size_t i = 0; i < 3; i++)
        bulk_json_bool(json, NULL, frame->pbc[i]);
    bulk_json_array_end(json);
    if (frame_writer_has_cell(frame))
        write_matrix(json, "lattice_vectors", frame->cell);
    if (frame->has_energy)
        bulk_json_double(json, "energy", frame->energy);
    if (frame->has_stress)
        write_matrix(json, "stress", frame->stress);
    if (isfinite(frame->stated_fmax))
        bulk_json_double(json, "fmax", frame->stated_fmax);
}

static enum status write_metadata(const struct con_writer *writer, const struct key_rules *rules,
                                  struct arena *arena, struct error *err)
{
    struct bulk_json json = {.out = writer->out};
    struct raw_json key, value;
    struct view name;
    bulk_json_object(&json, NULL);
    write_own_keys(writer, &json);
    for (struct view rest = writer->frame->metadata.text;
         raw_json_next_member(&rest, &key, &value);) {
        if (!raw_json_string(key, arena, &name))
            return error_no_memory(err);
        enum key_fate fate = frame_writer_key_fate(name, writer->frame, rules);
        if (fate == FATE_REPLACED)
            continue;
        bytes_put_text(writer->out, fate == FATE_RENAMED ? ",\"" RENAMED_PREFIX : ",\"");
        bytes_put_view(writer->out, view_after(key.text, 1));
        bytes_put_char(writer->out, ':');
        bytes_put_view(writer->out, value.text);
    }
    bulk_json_object_end(&json);
    return STATUS_OK;
}

static void write_cell_and_types(const struct con_writer *writer)
{
    struct bytes *out = writer->out;
    double lengths[3], angles[3];
    cell_to_parameters(writer->frame->cell, lengths, angles);
    bytes_put_char(out, '\n');
    frame_writer_put_reals(out, lengths, 3);
    bytes_put_char(out, '\n');
    frame_writer_put_reals(out, angles, 3);
    bytes_printf(out, "\n0 0\n0 0 0\n%zu\n", writer->type_count);
    for (size_t i = 0; i < writer->type_count; i++) {
        bytes_put_text(out, i ? " " : "");
        number_put_u64(out, writer->types[i].count);
    }
    bytes_put_char(out, '\n');
    for (size_t i = 0; i < writer->type_count; i++) {
        bytes_put_text(out, i ? " " : "");
        number_put_real(out, mass_of(writer->frame, writer->types[i].first));
    }
    bytes_put_char(out, '\n');
}

static void write_blocks(const struct con_writer *writer, const struct atom_array *array)
{
    const struct frame *frame = writer->frame;
    struct bytes *out = writer->out;
    for (size_t i = 0; i < writer->type_count; i++) {
        const struct atom_type *type = &writer->types[i];
        bytes_put_view(out, frame->symbols[type->first]);
        bytes_printf(out, "\n%c%.*s of Component %zu\n", toupper((unsigned char)*array->name.data),
                     VIEW_ARGS(view_after(array->name, 1)), i + 1);
        for (size_t n = 0, atom = type->first; n < type->count; n++, atom = writer->next[atom]) {
            frame_writer_put_reals(out, (const double *)array->values + atom * array->width,
                                   array->width);
            bytes_put(out, (char[]){' ', (char)('0' + frame->fixed[atom]), ' '}, 3);
            number_put_u64(out, frame->atom_ids[atom]);
            bytes_put_char(out, '\n');
        }
    }
}

bool con_is_reserved_key(struct view key)
{
    static const char *const KEYS[] = {
        "con_spec_version", "con_spec_minor", "sections", "section_arity",
        "validate",         "units",          "pbc",      "lattice_vectors",
        "storage_dtypes"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (view_is(key, KEYS[i]))
            return true;
    return false;
}

enum status con_write(const struct frame *frame, const struct key_rules *rules,
                      struct arena *scratch, struct bytes *out, struct error *err)
{
    struct con_writer writer = {.frame = frame, .out = out};
    TRY(find_types(&writer, scratch, err));
    find_sections(&writer);
    bytes_put_text(out, "Generated by slabd\n");
    TRY(write_metadata(&writer, rules, scratch, err));
    write_cell_and_types(&writer);
    write_blocks(&writer,
                 &(struct atom_array){view_of("coordinates"), ARRAY_REAL, 3, frame->positions});
    for (size_t i = 0; i < writer.section_count; i++) {
        bytes_put_char(out, '\n');
        write_blocks(&writer, &writer.sections[i]);
    }
    return STATUS_OK;
}
