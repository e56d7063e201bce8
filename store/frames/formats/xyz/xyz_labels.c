/* Finds the energy, forces and stress among an XYZ frame's names: first how one frame is read,
 * then how a scan chooses the names for a file. */
#include "store/frames/formats/xyz/xyz_labels.h"

#include "store/core/warnings.h"
#include "store/frames/formats/xyz/xyz_values.h"
#include "store/frames/frame_properties.h"
#include "store/frames/text/text_cursor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define PASCALS_IN_STRESS_UNIT 1.602176634e11 /* an eV per cubic angstrom */

static const struct {
    const char *names[2]; /* the second, if any, is another spelling of the first */
    const char *stem;
    const char *option;
    size_t offset;
    const char *expected;
} LABELS[LABEL_COUNT] = {
#define OPTION(name) #name, offsetof(struct read_options, name)
    [LABEL_ENERGY] = {{"energy"}, "energ", OPTION(energy_key), "one finite number"},
    [LABEL_FORCES] = {{"forces", "force"}, "force", OPTION(forces_key), "three numbers an atom"},
    [LABEL_STRESS] = {{"stress"}, "stress", OPTION(stress_key), "six or nine numbers"},
    [LABEL_VIRIAL] = {{"virial", "virials"},
                      "virial",
                      OPTION(stress_key),
                      "six or nine numbers in a frame with a cell"},
#undef OPTION
};

static const char *key_of(const struct read_options *options, enum label label)
{
    return (const char *)options + LABELS[label].offset;
}

/* PREFIX_COUNT if the name is not one of the label's. */
static enum label_prefix prefix_of(struct view name, enum label label)
{
    enum label_prefix prefix = PREFIX_NONE;
    if (name.size > 4 && name.data[3] == '_') {
        struct view start = {name.data, 3};
        prefix = view_is_any_case(start, "ref")   ? PREFIX_REF
                 : view_is_any_case(start, "dft") ? PREFIX_DFT
                                                  : PREFIX_COUNT;
        name = view_after(name, 4);
    }
    const char *const *names = LABELS[label].names;
    bool matches =
        name.size && (name.data[0] | 0x20) == names[0][0] &&
        (view_is_any_case(name, names[0]) || (names[1] && view_is_any_case(name, names[1])));
    return matches ? prefix : PREFIX_COUNT;
}

bool xyz_labels_is_standard(struct view name)
{
    for (enum label label = 0; label < LABEL_COUNT; label++)
        if (prefix_of(name, label) != PREFIX_COUNT)
            return true;
    return false;
}

/* 2 for the key itself, 1 for another spelling of a standard name, and otherwise 0. */
static int likeness(struct view name, const char *key, enum label label)
{
    if (view_is(name, key))
        return 2;
    enum label_prefix prefix = prefix_of(name, label);
    return prefix != PREFIX_COUNT && prefix == prefix_of(view_of(key), label);
}

static bool mentions(struct view name, enum label label)
{
    return view_contains_any_case(name, LABELS[label].stem);
}

static bool may_be_label(const struct xyz_pair *pair)
{
    return pair->spelling != XYZ_BARE_KEY && !pair->is_no_label;
}

static const struct xyz_pair *find_pair(const struct xyz_header *header, const char *key,
                                        enum label label)
{
    const struct xyz_pair *found = NULL;
    for (size_t i = 0; *key && i < header->pairs.count; i++) {
        const struct xyz_pair *pair = &header->pairs.items[i];
        if (may_be_label(pair) && likeness(pair->key, key, label) > (found != NULL))
            found = pair;
    }
    return found;
}

static bool holds_vectors(const struct xyz_column *column)
{
    return column->width == 3 && xyz_column_is_numeric(column);
}

static const struct xyz_column *find_forces(const struct xyz_header *header,
                                            const struct read_options *options)
{
    const struct xyz_column *found = NULL;
    for (size_t i = 0; *options->forces_key && i < header->columns.count; i++) {
        const struct xyz_column *column = &header->columns.items[i];
        if (holds_vectors(column) &&
            likeness(column->name, options->forces_key, LABEL_FORCES) > (found != NULL))
            found = column;
    }
    return found;
}

void xyz_labels_find(struct xyz_header *header, const struct read_options *options)
{
    struct xyz_label_places *places = &header->labels;
    const char *key = options->stress_key;
    *places = (struct xyz_label_places){
        .are_found = true,
        .energy = find_pair(header, options->energy_key, LABEL_ENERGY),
        .is_virial = mentions(view_of(key), LABEL_VIRIAL),
        .fmax = xyz_pairs_find(&header->pairs, "fmax"),
        .forces = find_forces(header, options),
    };
    places->stress = find_pair(header, key, places->is_virial ? LABEL_VIRIAL : LABEL_STRESS);
    if (!places->stress && *key && prefix_of(view_of(key), LABEL_STRESS) == PREFIX_NONE) {
        places->stress = find_pair(header, "virial", LABEL_VIRIAL);
        places->is_virial = true;
    }
}

static bool read_energy(const struct xyz_pair *pair, double *energy)
{
    return xyz_pair_numbers(pair, energy, 1) && isfinite(*energy);
}

/* A value such as "None" or "-3.2 eV" only leaves the frame without its label, and the scan warns
 * of it. One that was meant as a number is an error, unless it stands in prose. */
static enum status check_odd_value(const struct xyz_header *header, const struct xyz_pair *pair,
                                   struct error *err)
{
    struct view text = view_trim(pair->value), token;
    double number;
    if (header->pairs.comment.size || pair->spelling == XYZ_BRACKETED)
        return STATUS_OK;
    for (struct view rest = text; line_take_token(&rest, &token);)
        if (decimal_is_intended(token) && !xyz_numbers(token, &number, 1))
            return error_at_line(err, header->line, "%.*s has \"%.*s\", %s", VIEW_ARGS(pair->key),
                                 VIEW_ARGS(token), decimal_fault(token));
    return STATUS_OK;
}

static enum status read_stress(const struct xyz_header *header, double energy, double length,
                               struct frame *frame, struct error *err)
{
    const struct xyz_pair *pair = header->labels.stress;
    if (!pair)
        return STATUS_OK;
    if (!xyz_tensor(pair, frame->stress))
        return check_odd_value(header, pair, err);
    double divisor = header->labels.is_virial ? -frame_volume(frame) : length * length * length;
    if (pair == header->pressure && header->units.pascals != 0) {
        energy = header->units.pascals;
        divisor = -PASCALS_IN_STRESS_UNIT;
    }
    frame->has_stress = divisor != 0;
    for (size_t i = 0; frame->has_stress && i < 9; i++)
        frame->stress[i] = frame->stress[i] * energy / divisor;
    return STATUS_OK;
}

/* "energy=-1 234.5" must not give -1. */
static enum status check_unbroken(const struct xyz_header *header, const struct xyz_pair *pair,
                                  struct error *err)
{
    const struct xyz_pair *next = pair + 1;
    if (pair->spelling != XYZ_WORD || next == header->pairs.items + header->pairs.count ||
        next->spelling != XYZ_BARE_KEY || !xyz_pairs_adjoin(pair, next) ||
        !decimal_read(view_after(next->key, (next->key.data[0] | 0x20) == 'e'), &(double){0}) ||
        ((next->key.data[0] | 0x20) == 'e' && next->key.data[1] > '-'))
        return STATUS_OK;
    return error_at_line(err, header->line,
                         "%.*s is \"%.*s %.*s\"; write it as one number, with no blank inside",
                         VIEW_ARGS(pair->key), VIEW_ARGS(pair->value), VIEW_ARGS(next->key));
}

enum status xyz_labels_read(const struct xyz_header *header, double energy, double length,
                            struct frame *frame, struct error *err)
{
    const struct xyz_pair *pair = header->labels.energy, *fmax = header->labels.fmax;
    double value;
    if (fmax && xyz_pair_numbers(fmax, &value, 1) && isfinite(value))
        frame->stated_fmax = value * energy / length;
    frame->has_energy = pair && read_energy(pair, &value) && isfinite(value * energy);
    frame->energy = frame->has_energy ? value * energy : 0;
    if (frame->has_energy)
        TRY(check_unbroken(header, pair, err));
    else if (pair)
        TRY(check_odd_value(header, pair, err));
    return read_stress(header, energy, length, frame, err);
}

/* One name of the frame being noted: a pair or a column. */
struct noted_name {
    const struct xyz_header *header;
    struct view name;
    const struct xyz_pair *pair;
    const struct xyz_column *column;
};

static bool is_usable(const struct noted_name *noted, enum label label)
{
    double values[9];
    if (!noted->pair)
        return holds_vectors(noted->column);
    if (label == LABEL_ENERGY)
        return read_energy(noted->pair, values);
    return xyz_tensor(noted->pair, values) && (label != LABEL_VIRIAL || noted->header->has_cell);
}

static void copy_name(char out[READ_OPTION_BYTES], struct view name)
{
    snprintf(out, READ_OPTION_BYTES, "%.*s", VIEW_ARGS(name));
}

static void note_candidate(struct label_candidate *candidate, const struct noted_name *noted,
                           enum label label)
{
    const char *usual = LABELS[label].names[0];
    if (!*candidate->name || (view_is(noted->name, usual) && strcmp(candidate->name, usual) != 0))
        copy_name(candidate->name, noted->name);
    if (!candidate->odd_line && !is_usable(noted, label))
        candidate->odd_line = noted->header->line;
}

/* Returns a bit for the name's prefix, if it is a candidate. */
static unsigned note_name(struct label_notes *notes, const char *asked, enum label label,
                          const struct noted_name *noted)
{
    if (*asked) {
        if (likeness(noted->name, asked, label))
            note_candidate(&notes->asked, noted, label);
        return 0;
    }
    enum label_prefix prefix = prefix_of(noted->name, label);
    if (prefix != PREFIX_COUNT)
        note_candidate(&notes->candidates[prefix], noted, label);
    else if (noted->header->is_sampled && !*notes->similar && mentions(noted->name, label) &&
             is_usable(noted, label))
        copy_name(notes->similar, noted->name);
    return 1U << prefix;
}

static void note_label(struct label_notes *notes, const char *asked, enum label label,
                       const struct xyz_header *header)
{
    unsigned seen = 0;
    for (size_t i = 0; label == LABEL_FORCES && i < header->columns.count; i++) {
        const struct xyz_column *column = &header->columns.items[i];
        seen |= note_name(notes, asked, label,
                          &(struct noted_name){header, column->name, NULL, column});
    }
    for (size_t i = 0; label != LABEL_FORCES && i < header->pairs.count; i++) {
        const struct xyz_pair *pair = &header->pairs.items[i];
        if (may_be_label(pair))
            seen |= note_name(notes, asked, label, &(struct noted_name){header, pair->key, pair});
    }
    for (int prefix = PREFIX_REF; !(seen & 1U << PREFIX_NONE) && prefix < PREFIX_COUNT; prefix++)
        if (seen >> prefix & 1 && !notes->candidates[prefix].alone_line)
            notes->candidates[prefix].alone_line = header->line;
}

static void list_name(char *list, size_t size, struct view name)
{
    size_t used = strlen(list);
    if (used + name.size + sizeof ", " <= size)
        snprintf(list + used, size - used, "%s%.*s", used ? ", " : "", VIEW_ARGS(name));
}

void xyz_labels_note(struct label_findings *findings, const struct read_options *options,
                     const struct xyz_header *header)
{
    for (enum label label = 0; label < LABEL_COUNT; label++)
        note_label(&findings->labels[label], key_of(options, label), label, header);
    if (*findings->columns)
        return;
    for (size_t i = 0; i < header->columns.count; i++)
        list_name(findings->columns, sizeof findings->columns, header->columns.items[i].name);
    for (size_t i = 0; i < header->pairs.count; i++)
        if (!header->pairs.items[i].is_taken)
            list_name(findings->keys, sizeof findings->keys, header->pairs.items[i].key);
}

static void warn_if_odd(const struct label_candidate *taken, enum label label,
                        struct bytes *warnings)
{
    if (taken->odd_line)
        warnings_add(warnings, "\"%s\" is not %s on line %" PRIu64 ", so such frames have no %s",
                     taken->name, LABELS[label].expected, taken->odd_line,
                     LABELS[label == LABEL_VIRIAL ? LABEL_STRESS : label].names[0]);
}

/* In active learning the plain name is often a model's guess, and the other the true label. */
static void warn_of_other(const struct label_candidate *plain, const struct label_candidate *other,
                          enum label label, struct bytes *warnings)
{
    if (other->alone_line)
        warnings_add(warnings,
                     "\"%s\" is taken as the %s, but some frames, as on line %" PRIu64
                     ", have only \"%s\"; %s chooses another",
                     plain->name, LABELS[label].names[0], other->alone_line, other->name,
                     LABELS[label].option);
    else if (*other->name)
        warnings_add(
            warnings,
            "frames have both \"%s\" and \"%s\", and the first is taken as the %s; to take "
            "the second, ingest with %s=%s",
            plain->name, other->name, LABELS[label].names[0], LABELS[label].option, other->name);
}

/* False if the file has no candidate at all. */
static bool choose(const struct label_notes *notes, enum label label, char key[READ_OPTION_BYTES],
                   struct bytes *warnings)
{
    const struct label_candidate *plain = &notes->candidates[PREFIX_NONE],
                                 *ref = &notes->candidates[PREFIX_REF],
                                 *dft = &notes->candidates[PREFIX_DFT];
    const struct label_candidate *taken = *plain->name ? plain : *ref->name ? ref : dft;
    if (taken == ref && *dft->name) {
        warnings_add(warnings,
                     "both \"%s\" and \"%s\" could be the %s, so neither is taken; "
                     "choose one with %s",
                     ref->name, dft->name, LABELS[label].names[0], LABELS[label].option);
        return true;
    }
    if (taken == plain) {
        warn_of_other(plain, ref, label, warnings);
        warn_of_other(plain, dft, label, warnings);
    }
    warn_if_odd(taken, label, warnings);
    memcpy(key, taken->name, READ_OPTION_BYTES);
    return *key;
}

static enum status check_asked(const struct label_findings *findings, enum label label,
                               const char *key, struct bytes *warnings, struct error *err)
{
    if (label == LABEL_STRESS && mentions(view_of(key), LABEL_VIRIAL))
        label = LABEL_VIRIAL;
    const struct label_candidate *asked = &findings->labels[label].asked;
    const char *kind = label == LABEL_FORCES ? "column" : "key";
    const char *names = label == LABEL_FORCES ? findings->columns : findings->keys;
    warn_if_odd(asked, label, warnings);
    if (*asked->name)
        return STATUS_OK;
    return error_set(
        err, STATUS_BAD_FILE,
        "%s is \"%s\", but no frame has that %s; the first frame has %s. Name another, "
        "or give %s empty to let slabd choose",
        LABELS[label].option, key, kind, *names ? names : "none", LABELS[label].option);
}

enum status xyz_labels_settle(const struct label_findings *findings, struct read_options *options,
                              struct bytes *warnings, struct error *err)
{
    for (enum label label = 0; label <= LABEL_STRESS; label++) {
        const struct label_notes *notes = &findings->labels[label];
        char *key = (char *)options + LABELS[label].offset;
        if (*key) {
            TRY(check_asked(findings, label, key, warnings, err));
            continue;
        }
        if (choose(notes, label, key, warnings) ||
            (label == LABEL_STRESS &&
             choose(&findings->labels[LABEL_VIRIAL], LABEL_VIRIAL, key, warnings)))
            continue;
        const char *similar = *notes->similar || label != LABEL_STRESS
                                  ? notes->similar
                                  : findings->labels[LABEL_VIRIAL].similar;
        if (*similar)
            warnings_add(warnings, "the frames have no %s; to take \"%s\", ingest with %s=%s",
                         LABELS[label].names[0], similar, LABELS[label].option, similar);
    }
    return STATUS_OK;
}
