/* Reads and checks the reserved keys on line 2 of a CON frame: version, sections, units, cell
 * and energy. */
#include "store/frames/formats/con/con_metadata.h"

#include <math.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

enum { KNOWN_MINOR = 1 };

static const struct {
    const char *name;
    size_t width;
    enum quantity quantity;
} SECTIONS[] = {
    {"velocities", 3, QUANTITY_VELOCITY},  {"forces", 3, QUANTITY_FORCE},
    {"energies", 1, QUANTITY_ENERGY},      {"charges", 1, QUANTITY_COUNT},
    {"spins", 1, QUANTITY_COUNT},          {"magmoms", 3, QUANTITY_COUNT},
    {"displacements", 3, QUANTITY_LENGTH}, {"spreads", 3, QUANTITY_LENGTH},
};

enum con_key {
    CON_KEY_VERSION,
    CON_KEY_MINOR,
    CON_KEY_SECTIONS,
    CON_KEY_ARITY,
    CON_KEY_VALIDATE,
    CON_KEY_UNITS,
    CON_KEY_PBC,
    CON_KEY_LATTICE,
    CON_KEY_ENERGY,
    CON_KEY_FMAX,
    CON_KEY_BONDS,
    CON_KEY_TIME,
    CON_KEY_TIMESTEP,
    CON_KEY_FRAME_INDEX,
    CON_KEY_NEB_BEAD,
    CON_KEY_NEB_BAND,
    CON_KEY_STRESS,
    CON_KEY_COUNT,
};

static const struct {
    const char *name;
    const char *expected;
    enum raw_json_kind kind;
    bool is_lenient; /* another type is an error only with "validate" */
} KEYS[CON_KEY_COUNT] = {
    [CON_KEY_VERSION] = {"con_spec_version", "the number 2 or 3", RAW_JSON_NUMBER},
    [CON_KEY_MINOR] = {"con_spec_minor", "a whole number, 0 or more", RAW_JSON_NUMBER},
    [CON_KEY_SECTIONS] = {"sections", "an array of names", RAW_JSON_ARRAY},
    [CON_KEY_ARITY] = {"section_arity", "an object of whole numbers from 1 to 64", RAW_JSON_OBJECT},
    [CON_KEY_VALIDATE] = {"validate", "true or false", RAW_JSON_BOOL},
    [CON_KEY_UNITS] = {"units", "an object of strings", RAW_JSON_OBJECT},
    [CON_KEY_PBC] = {"pbc", "an array of three booleans", RAW_JSON_ARRAY},
    [CON_KEY_LATTICE] = {"lattice_vectors", "three arrays of three finite numbers", RAW_JSON_ARRAY},
    [CON_KEY_ENERGY] = {"energy", "a finite number", RAW_JSON_NUMBER, true},
    [CON_KEY_FMAX] = {"fmax", "a finite number", RAW_JSON_NUMBER, true},
    [CON_KEY_BONDS] = {"bonds", "an array of [i, j] or {\"i\": i, \"j\": j}", RAW_JSON_ARRAY, true},
    [CON_KEY_TIME] = {"time", "a number", RAW_JSON_NUMBER, true},
    [CON_KEY_TIMESTEP] = {"timestep", "a number", RAW_JSON_NUMBER, true},
    [CON_KEY_FRAME_INDEX] = {"frame_index", "a number", RAW_JSON_NUMBER, true},
    [CON_KEY_NEB_BEAD] = {"neb_bead", "a number", RAW_JSON_NUMBER, true},
    [CON_KEY_NEB_BAND] = {"neb_band", "a number", RAW_JSON_NUMBER, true},
    [CON_KEY_STRESS] = {"stress"}, /* slabd's own, so the specification allows it any value */
};

/* The reserved keys of one line. One that is absent has no text. */
struct con_keys {
    struct raw_json values[CON_KEY_COUNT];
};

static bool has(const struct con_keys *keys, enum con_key key)
{
    return keys->values[key].text.size > 0;
}

static enum status refuse_key(const struct con_keys *keys, enum con_key key, struct error *err)
{
    return refuse(err, "\"%s\" must be %s, not %.*s", KEYS[key].name, KEYS[key].expected,
                  VIEW_ARGS(keys->values[key].text));
}

static enum status find_keys(struct raw_json object, struct arena *arena, struct con_keys *keys,
                             struct error *err)
{
    struct raw_json key, value;
    struct view name;
    for (struct view rest = object.text; raw_json_next_member(&rest, &key, &value);) {
        if (!raw_json_string(key, arena, &name))
            return error_no_memory(err);
        for (enum con_key i = 0; name.size && i < CON_KEY_COUNT; i++) {
            if (name.data[0] != KEYS[i].name[0] || !view_is(name, KEYS[i].name))
                continue;
            if (has(keys, i) && !view_equals(keys->values[i].text, value.text))
                return refuse(err, "the metadata gives \"%s\" twice", KEYS[i].name);
            keys->values[i] = value;
            break;
        }
    }
    return STATUS_OK;
}

static enum status read_version(const struct con_keys *keys, struct con_metadata *metadata,
                                struct error *err)
{
    double version;
    if (!has(keys, CON_KEY_VERSION))
        return refuse(err, "the JSON metadata lacks \"con_spec_version\"; add it, as 2 or 3");
    if (!raw_json_double(keys->values[CON_KEY_VERSION], &version))
        return refuse_key(keys, CON_KEY_VERSION, err);
    if (version != 2 && version != 3)
        return refuse(err, "\"con_spec_version\" %.*s is not supported; it must be 2 or 3",
                      VIEW_ARGS(keys->values[CON_KEY_VERSION].text));
    metadata->version = (int)version;
    if (has(keys, CON_KEY_MINOR) && !raw_json_u64(keys->values[CON_KEY_MINOR], &metadata->minor))
        return refuse_key(keys, CON_KEY_MINOR, err);

    raw_json_bool(keys->values[CON_KEY_VALIDATE], &metadata->validate);
    for (enum con_key i = 0; i < CON_KEY_COUNT; i++)
        if (has(keys, i) && KEYS[i].expected && keys->values[i].kind != KEYS[i].kind &&
            (metadata->validate || !KEYS[i].is_lenient))
            return refuse_key(keys, i, err);
    return STATUS_OK;
}

/* Before 3.1, writers put "fs" on velocities that were in the natural time unit. */
static bool trusts_time_unit(const struct con_metadata *metadata)
{
    return metadata->version == 3 && metadata->minor >= 1;
}

static enum status read_units(const struct con_keys *keys, struct arena *arena,
                              struct con_metadata *metadata, struct error *err)
{
    double *factors = metadata->factors;
    struct raw_json key, value;
    for (struct view rest = keys->values[CON_KEY_UNITS].text;
         raw_json_next_member(&rest, &key, &value);)
        for (enum quantity i = 0; i < QUANTITY_COUNT; i++) {
            if (!raw_json_is(key, quantity_name(i)))
                continue;
            if (value.kind != RAW_JSON_STRING)
                return refuse_key(keys, CON_KEY_UNITS, err);
            if (!raw_json_string(value, arena, &metadata->units[i]))
                return error_no_memory(err);
            if (unit_factor(metadata->units[i], i, STATUS_BAD_FILE, &factors[i], err) != STATUS_OK)
                return error_context(err, "units.%s", quantity_name(i));
        }
    if (metadata->version == 3 &&
        (!metadata->units[QUANTITY_LENGTH].size || !metadata->units[QUANTITY_ENERGY].size))
        return refuse(err, "version 3 needs units.length and units.energy, as in "
                           "\"units\":{\"length\":\"angstrom\",\"energy\":\"eV\"}");
    if (!metadata->units[QUANTITY_FORCE].size)
        factors[QUANTITY_FORCE] = factors[QUANTITY_ENERGY] / factors[QUANTITY_LENGTH];
    factors[QUANTITY_VELOCITY] =
        factors[QUANTITY_LENGTH] / (trusts_time_unit(metadata) ? factors[QUANTITY_TIME] : 1);
    return STATUS_OK;
}

bool con_is_section_name(struct view name)
{
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        if (view_is_any_case(name, SECTIONS[i].name))
            return true;
    return false;
}

static struct con_section section_named(struct view name)
{
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        if (view_is(name, SECTIONS[i].name))
            return (struct con_section){view_of(SECTIONS[i].name), SECTIONS[i].width,
                                        SECTIONS[i].quantity, true};
    return (struct con_section){.name = name, .quantity = QUANTITY_COUNT};
}

size_t con_section_width(struct view name)
{
    return section_named(name).width;
}

enum status con_metadata_add_section(struct con_metadata *metadata, struct view name,
                                     struct error *err)
{
    struct con_section section = section_named(name);
    for (size_t i = 0; i < metadata->section_count; i++)
        if (view_equals(metadata->sections[i].name, name))
            return refuse(err, "\"sections\" lists \"%.*s\" twice", VIEW_ARGS(name));
    if (metadata->section_count == CON_MAX_SECTIONS)
        return refuse(err, "a frame may have at most %d sections", CON_MAX_SECTIONS);
    if (section.quantity == QUANTITY_VELOCITY && trusts_time_unit(metadata) &&
        !metadata->units[QUANTITY_TIME].size)
        return refuse(err, "from version 3.1, a frame with velocities needs units.time");
    metadata->sections[metadata->section_count++] = section;
    return STATUS_OK;
}

static enum status read_arities(const struct con_keys *keys, struct arena *arena,
                                struct con_metadata *metadata, struct error *err)
{
    bool is_newer = metadata->version == 3 && metadata->minor > KNOWN_MINOR;
    struct raw_json key, value;
    for (struct view rest = keys->values[CON_KEY_ARITY].text;
         raw_json_next_member(&rest, &key, &value);) {
        struct view name;
        uint64_t arity;
        if (!raw_json_u64(value, &arity) || !arity || arity > CON_MAX_ARITY)
            return refuse_key(keys, CON_KEY_ARITY, err);
        if (!raw_json_string(key, arena, &name))
            return error_no_memory(err);
        struct con_section known = section_named(name);
        if (known.is_known && known.width != arity)
            return refuse(err, "\"section_arity\" of \"%.*s\" must be %zu, not %.*s",
                          VIEW_ARGS(name), known.width, VIEW_ARGS(value.text));
        for (size_t i = 0; is_newer && i < metadata->section_count; i++)
            if (view_equals(metadata->sections[i].name, name))
                metadata->sections[i].width = arity;
    }
    return STATUS_OK;
}

static enum status read_sections(const struct con_keys *keys, struct arena *arena,
                                 struct con_metadata *metadata, struct error *err)
{
    metadata->declares_sections = has(keys, CON_KEY_SECTIONS);
    if (metadata->validate && !metadata->declares_sections)
        return refuse(err, "\"validate\":true needs \"sections\", even if it is []");
    struct raw_json item;
    for (struct view rest = keys->values[CON_KEY_SECTIONS].text;
         raw_json_next_item(&rest, &item);) {
        struct view name;
        if (item.kind != RAW_JSON_STRING)
            return refuse_key(keys, CON_KEY_SECTIONS, err);
        if (!raw_json_string(item, arena, &name))
            return error_no_memory(err);
        TRY(con_metadata_add_section(metadata, name, err));
    }
    TRY(read_arities(keys, arena, metadata, err));
    for (size_t i = 0; i < metadata->section_count; i++)
        if (!metadata->sections[i].width)
            return refuse(err,
                          "unknown section \"%.*s\"; the known ones are velocities, forces, "
                          "energies, charges, spins, magmoms, displacements and spreads, and any "
                          "other needs a version after 3.1 and its \"section_arity\"",
                          VIEW_ARGS(metadata->sections[i].name));
    return STATUS_OK;
}

/* False unless it is an array of exactly `count` items. */
static bool take_items(struct raw_json array, size_t count, struct raw_json *items)
{
    struct view rest = array.text;
    struct raw_json surplus;
    for (size_t i = 0; i < count; i++)
        if (array.kind != RAW_JSON_ARRAY || !raw_json_next_item(&rest, &items[i]))
            return false;
    return !raw_json_next_item(&rest, &surplus);
}

static bool read_pbc(struct raw_json array, bool pbc[3])
{
    struct raw_json items[3];
    return take_items(array, 3, items) && raw_json_bool(items[0], &pbc[0]) &&
           raw_json_bool(items[1], &pbc[1]) && raw_json_bool(items[2], &pbc[2]);
}

static bool read_matrix(struct raw_json array, double scale, double cell[9])
{
    struct raw_json vectors[3], items[3];
    if (!take_items(array, 3, vectors))
        return false;
    for (size_t i = 0; i < 9; i++) {
        if ((i % 3 == 0 && !take_items(vectors[i / 3], 3, items)) ||
            !raw_json_double(items[i % 3], &cell[i]))
            return false;
        cell[i] *= scale;
    }
    return true;
}

static bool read_bond(struct raw_json bond, uint64_t *atoms)
{
    struct raw_json ends[2] = {0}, key, value;
    int64_t order;
    if (bond.kind != RAW_JSON_OBJECT && !take_items(bond, 2, ends))
        return false;
    for (struct view rest = bond.text; raw_json_next_member(&rest, &key, &value);) {
        if (raw_json_is(key, "i") || raw_json_is(key, "j"))
            ends[raw_json_is(key, "j")] = value;
        else if (raw_json_is(key, "order") && !view_to_i64(value.text, &order))
            return false;
    }
    for (size_t i = 0; i < 2; i++) {
        uint64_t index;
        if (!raw_json_u64(ends[i], &index) || index == UINT64_MAX)
            return false;
        *atoms = index < *atoms ? *atoms : index + 1;
    }
    return true;
}

static enum status read_scalar(const struct con_keys *keys, enum con_key key, double scale,
                               double *value, struct error *err)
{
    if (keys->values[key].kind != RAW_JSON_NUMBER)
        return STATUS_OK;
    if (!raw_json_double(keys->values[key], value) || !isfinite(*value * scale))
        return refuse_key(keys, key, err);
    *value *= scale;
    return STATUS_OK;
}

static enum status read_values(const struct con_keys *keys, struct con_metadata *metadata,
                               struct frame *frame, struct error *err)
{
    const double *factors = metadata->factors;
    if (has(keys, CON_KEY_PBC) && !read_pbc(keys->values[CON_KEY_PBC], frame->pbc))
        return refuse_key(keys, CON_KEY_PBC, err);
    metadata->has_lattice = has(keys, CON_KEY_LATTICE);
    if (metadata->has_lattice &&
        !read_matrix(keys->values[CON_KEY_LATTICE], factors[QUANTITY_LENGTH], frame->cell))
        return refuse_key(keys, CON_KEY_LATTICE, err);

    double length = factors[QUANTITY_LENGTH];
    frame->has_stress =
        read_matrix(keys->values[CON_KEY_STRESS],
                    factors[QUANTITY_ENERGY] / (length * length * length), frame->stress);
    TRY(read_scalar(keys, CON_KEY_ENERGY, factors[QUANTITY_ENERGY], &frame->energy, err));
    TRY(read_scalar(keys, CON_KEY_FMAX, factors[QUANTITY_FORCE], &frame->stated_fmax, err));
    frame->has_energy = keys->values[CON_KEY_ENERGY].kind == RAW_JSON_NUMBER;
    metadata->has_odd_energy =
        !frame->has_energy && keys->values[CON_KEY_ENERGY].kind != RAW_JSON_NULL;

    struct raw_json bond;
    struct view bonds = keys->values[CON_KEY_BONDS].text;
    while (metadata->validate && raw_json_next_item(&bonds, &bond))
        if (!read_bond(bond, &metadata->bonded_atoms))
            return refuse_key(keys, CON_KEY_BONDS, err);
    return STATUS_OK;
}

enum status con_metadata_read(struct view line, struct arena *arena, struct con_metadata *metadata,
                              struct frame *frame, struct error *err)
{
    *metadata = (struct con_metadata){.version = 1};
    for (size_t i = 0; i < COUNT_OF(metadata->factors); i++)
        metadata->factors[i] = 1;
    frame->metadata = (struct raw_json){RAW_JSON_OBJECT, view_of("{}")};
    frame->stated_fmax = NAN;
    frame->pbc[0] = frame->pbc[1] = frame->pbc[2] = true;
    if (!line.size || line.data[0] != '{')
        return STATUS_OK;

    struct con_keys keys = {0};
    if (raw_json_scan(line, STATUS_BAD_FILE, &frame->metadata, err) != STATUS_OK)
        return error_context(err, "the metadata %.*s", VIEW_ARGS(line));
    TRY(find_keys(frame->metadata, arena, &keys, err));
    TRY(read_version(&keys, metadata, err));
    TRY(read_units(&keys, arena, metadata, err));
    TRY(read_sections(&keys, arena, metadata, err));
    return read_values(&keys, metadata, frame, err);
}
