/* The table of ingest options, and their parsing and stored form. */
#include "store/records/ingest_options.h"

#include "store/frames/lammps_units.h"
#include "store/frames/type_map.h"
#include "store/frames/units.h"

#include <stdio.h>

#define AT(field) offsetof(struct ingest_options, field)

static enum status check_energy_unit(const char *text, struct error *err)
{
    return unit_factor(view_of(text), QUANTITY_ENERGY, STATUS_BAD_REQUEST, &(double){0}, err);
}

static enum status check_length_unit(const char *text, struct error *err)
{
    return unit_factor(view_of(text), QUANTITY_LENGTH, STATUS_BAD_REQUEST, &(double){0}, err);
}

static enum status check_lammps_units(const char *text, struct error *err)
{
    if (lammps_units_find(view_of(text)))
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST, "it must be metal or real, not \"%.100s\"", text);
}

static enum status check_version(const char *text, struct error *err)
{
    if (hash_from_hex(view_of(text), &(struct hash){0}))
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST, "it must be a trajectory's 32 hex digits, not \"%s\"",
                     text);
}

/* The order is part of the stored form: add rows at the end. */
const struct ingest_option INGEST_OPTIONS[INGEST_OPTION_COUNT] = {
    {"if_exists",
     OPTION_CHOICE,
     AT(if_exists),
     false,
     {"fail", "replace", "append"},
     "what to do with an upload to a name in use: fail, replace or append"},
    {"prune",
     OPTION_SWITCH,
     AT(prune),
     false,
     {"false", "true"},
     "delete the trajectories below these paths whose files are gone"},
    {"atomic", OPTION_SWITCH, AT(atomic), false, {"false", "true"}, "one bad file fails them all"},
    {"allow_partial_tail",
     OPTION_SWITCH,
     AT(allow_partial_tail),
     true,
     {"false", "true"},
     "keep the whole frames of a file that ends inside a frame"},
    {"angle_order",
     OPTION_CHOICE,
     AT(read.angle_order),
     true,
     {"alpha_beta_gamma", "gamma_beta_alpha"},
     "the order of a CON file's angles: alpha_beta_gamma or gamma_beta_alpha"},
    {"energy_key", OPTION_TEXT, AT(read.energy_key), true, {0}, "the energy's name in XYZ files"},
    {"forces_key", OPTION_TEXT, AT(read.forces_key), true, {0}, "the forces' name in XYZ files"},
    {"stress_key", OPTION_TEXT, AT(read.stress_key), true, {0}, "the stress's name in XYZ files"},
    {"energy_unit",
     OPTION_TEXT,
     AT(read.energy_unit),
     true,
     {0},
     "the energy unit of XYZ files, such as kcal/mol",
     .check = check_energy_unit},
    {"length_unit",
     OPTION_TEXT,
     AT(read.length_unit),
     true,
     {0},
     "the length unit of XYZ files, such as bohr",
     .check = check_length_unit},
    {"type_map",
     OPTION_TEXT,
     AT(read.type_map),
     true,
     {0},
     "the element of each LAMMPS type or atom label, such as 1:O,2:H",
     TYPE_MAP_BYTES,
     type_map_check},
    {"lammps_units",
     OPTION_TEXT,
     AT(read.lammps_units),
     true,
     {0},
     "the units of LAMMPS files that do not say: metal or real",
     LAMMPS_UNITS_BYTES,
     check_lammps_units},
    {"dialect",
     OPTION_CHOICE,
     AT(read.dialect),
     true,
     {"auto", "none"},
     "whether to read what known programs put on line 2 of XYZ: auto or none"},
    {"version",
     OPTION_TEXT,
     AT(version),
     false,
     {0},
     "append only if this is the trajectory's version",
     HASH_HEX_SIZE,
     check_version,
     "if-version"},
};

static const size_t FIELD_BYTES[] = {
    [OPTION_SWITCH] = sizeof(bool),
    [OPTION_CHOICE] = sizeof(enum if_exists),
    [OPTION_TEXT] = READ_OPTION_BYTES,
};

static size_t field_bytes(const struct ingest_option *option)
{
    return option->text_bytes ? option->text_bytes : FIELD_BYTES[option->kind];
}

const struct ingest_option *ingest_option_find(const char *name)
{
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++)
        if (!strcmp(INGEST_OPTIONS[i].name, name))
            return &INGEST_OPTIONS[i];
    return NULL;
}

static enum status find_choice(const struct ingest_option *option, const char *value,
                               uint32_t *choice, struct error *err)
{
    const char *const *choices = option->choices;
    for (*choice = 0; *choice < COUNT_OF(option->choices) && choices[*choice]; ++*choice)
        if (!strcmp(value, choices[*choice]))
            return STATUS_OK;
    if (choices[2])
        return error_set(err, STATUS_BAD_REQUEST, "%s must be %s, %s or %s, not \"%.100s\"",
                         option->name, choices[0], choices[1], choices[2], value);
    return error_set(err, STATUS_BAD_REQUEST, "%s must be %s or %s, not \"%.100s\"", option->name,
                     choices[0], choices[1], value);
}

const char *ingest_option_text(const struct ingest_options *options,
                               const struct ingest_option *option)
{
    const char *field = (const char *)options + option->offset;
    uint32_t choice = 0;
    if (option->kind == OPTION_TEXT)
        return field;
    memcpy(&choice, field, field_bytes(option));
    /* What a scan has found is what the default, which lets it choose, comes to. */
    bool is_listed = choice < COUNT_OF(option->choices) && option->choices[choice];
    return option->choices[is_listed ? choice : 0];
}

enum status ingest_options_check(const struct ingest_options *options, bool is_upload,
                                 struct error *err)
{
    bool appends = options->if_exists == IF_EXISTS_APPEND;
    if (appends && !is_upload)
        return error_set(err, STATUS_BAD_REQUEST,
                         "if_exists=append is for an upload, which has a name; a file in a data "
                         "folder grows when frames are written to its end");
    if (*options->version && !appends)
        return error_set(err, STATUS_BAD_REQUEST, "a version goes only with if_exists=append");
    return STATUS_OK;
}

enum status ingest_option_set(struct ingest_options *options, const struct ingest_option *option,
                              const char *value, struct error *err)
{
    char *field = (char *)options + option->offset;
    if (option->kind == OPTION_TEXT) {
        if (strlen(value) >= field_bytes(option))
            return error_set(err, STATUS_BAD_REQUEST, "%s must have fewer than %zu bytes",
                             option->name, field_bytes(option));
        if (*value && option->check && option->check(value, err) != STATUS_OK)
            return error_context(err, "%s", option->name);
        strncpy(field, value, field_bytes(option) - 1);
    } else {
        uint32_t choice;
        TRY(find_choice(option, value, &choice, err));
        memcpy(field, &choice, field_bytes(option));
    }
    options->given |= 1U << (option - INGEST_OPTIONS);
    return STATUS_OK;
}

static bool was_given(const struct ingest_options *options, const struct ingest_option *option)
{
    return options->given & (1U << (option - INGEST_OPTIONS));
}

bool ingest_options_update(struct ingest_options *remembered, const struct ingest_options *given)
{
    bool changed = false;
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++) {
        const struct ingest_option *option = &INGEST_OPTIONS[i];
        char *to = (char *)remembered + option->offset;
        const char *from = (const char *)given + option->offset;
        if (!option->remembered || !was_given(given, option))
            continue;
        changed |= memcmp(to, from, field_bytes(option)) != 0;
        memcpy(to, from, field_bytes(option));
    }
    return changed;
}

bool ingest_options_refuse_tail(const struct ingest_options *options)
{
    return !options->allow_partial_tail &&
           was_given(options, ingest_option_find("allow_partial_tail"));
}

void ingest_options_encode(const struct ingest_options *options, struct bytes *out)
{
    bytes_put_varint(out, options->given);
    bytes_put_varint(out, options->if_exists);
    bytes_put_varint(out, options->prune);
    bytes_put_varint(out, options->atomic);
    bytes_put_varint(out, options->allow_partial_tail);
    read_options_encode(&options->read, out);
    if (options->if_exists == IF_EXISTS_APPEND)
        bytes_put_string(out, view_of(options->version));
}

void ingest_options_decode(struct reader *in, struct ingest_options *options)
{
    options->given = (uint32_t)reader_varint(in);
    options->if_exists = (enum if_exists)reader_varint(in);
    options->prune = reader_varint(in);
    options->atomic = reader_varint(in);
    options->allow_partial_tail = reader_varint(in);
    read_options_decode(in, &options->read);
    const char *version = options->if_exists == IF_EXISTS_APPEND ? reader_string(in).data : "";
    snprintf(options->version, sizeof options->version, "%s", version);
}
