/* Looks a species up in the type map, among the certain names of atoms, and then as a symbol. */
#include "store/frames/formats/xyz/xyz_species.h"

#include "store/core/warnings.h"
#include "store/frames/text/text_cursor.h"
#include "store/frames/type_map.h"

#include <ctype.h>

/* Water's atoms, and hydrogen's isotopes. Each has one of NAME_LETTERS, which few rows have. */
static const struct {
    const char *name;
    struct xyz_species species;
} NAMES[] = {
    {"OW", {8, 0, true}},
    {"HW", {1, 0, true}},
    {"D", {1, 2.01410177812, true}},
    {"T", {1, 3.0160492779, true}},
};

static const char NAME_LETTERS[] = "WDT";

/* In capitals, these symbols are also what proteins and force fields call an atom of the element of
 * their first letter. */
static const char *const AMBIGUOUS[] = {"CA", "CD", "CE", "CM", "CN", "CO", "CS", "HE",
                                        "HF", "HG", "HO", "HS", "NA", "NB", "ND", "NE",
                                        "NH", "NO", "OG", "OS", "PA", "PB", "SG"};

static struct view leading_letters(struct view word)
{
    size_t size = 0;
    while (size < word.size && isalpha((unsigned char)word.data[size]))
        size++;
    return (struct view){word.data, size};
}

static const struct xyz_species *find_name(struct view word)
{
    struct view letters = leading_letters(word);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (view_is(letters, NAMES[i].name))
            return &NAMES[i].species;
    return NULL;
}

static bool has_map(const struct read_options *options)
{
    return *options->type_map && options->imported_from == IMPORT_NONE;
}

const struct xyz_column *xyz_species_mapped_types(const struct xyz_columns *columns,
                                                  const struct read_options *options)
{
    const struct xyz_column *types = columns->roles[XYZ_TYPES];
    const struct xyz_column *numbers = columns->roles[XYZ_NUMBERS];
    bool has_elements = columns->roles[XYZ_SPECIES] || (numbers && numbers != types);
    return has_map(options) && !has_elements ? types : NULL;
}

struct xyz_species xyz_species_identify(struct view word, const struct xyz_header *header,
                                        const struct read_options *options)
{
    int number = has_map(options) ? type_map_find(options->type_map, word) : -1;
    if (number >= 0)
        return (struct xyz_species){number, .is_name = true};
    if (header->has_types && !leading_letters(word).size)
        return (struct xyz_species){-1};
    number = element_guess(word);
    const struct xyz_species *named =
        number < 0 && xyz_reads_dialects(options) ? find_name(word) : NULL;
    return named ? *named : (struct xyz_species){number};
}

static struct view word_in_row(struct view row, const struct xyz_column *column)
{
    struct view word = {0};
    for (size_t i = 0; i <= column->first_field; i++)
        line_take_token(&row, &word);
    return word;
}

/* Looks only at the rows that have the letter. */
static bool has_name_with(char letter, struct view rows, const struct xyz_column *column)
{
    struct view rest = rows, row;
    for (const char *found; rest.size && (found = memchr(rest.data, letter, rest.size));) {
        size_t at = (size_t)(found - rows.data);
        rest = view_after(rows, at + 1);
        if (rest.size && rest.data[0] >= 'a') /* as in Ti */
            continue;
        const char *newline = memrchr(rows.data, '\n', at);
        rest = view_after(rows, newline ? (size_t)(newline + 1 - rows.data) : 0);
        view_split(&rest, '\n', &row);
        if (find_name(word_in_row(row, column)))
            return true;
    }
    return false;
}

bool xyz_species_has_names(struct view rows, const struct xyz_columns *columns)
{
    const struct xyz_column *column = columns->roles[XYZ_SPECIES];
    for (const char *letter = NAME_LETTERS; column && *letter; letter++)
        if (has_name_with(*letter, rows, column))
            return true;
    return false;
}

static bool is_ambiguous(struct view word)
{
    struct view letters = leading_letters(word);
    for (size_t i = 0; letters.size == 2 && i < COUNT_OF(AMBIGUOUS); i++)
        if (view_is(letters, AMBIGUOUS[i]))
            return true;
    return false;
}

static void warn_of(struct view word, struct xyz_species species, struct bytes *warnings)
{
    if (species.is_name)
        return;
    if (species.number < 0)
        warnings_add(warnings,
                     "the species \"%.*s\" is no element, so its atoms have the atomic number 0; "
                     "type_map gives it one",
                     VIEW_ARGS(word));
    else if (word.data[0] <= '9')
        warnings_add(warnings, "species that are numbers are read as atomic numbers; if they are "
                               "types, give their elements, as in type_map=1:O,2:H");
    else if (is_ambiguous(word))
        warnings_add(warnings,
                     "the species \"%.*s\" is read as %s, but may be the name of an atom of %c; "
                     "say which, as in type_map=%.*s:%c",
                     VIEW_ARGS(word), element_symbol(species.number), word.data[0], VIEW_ARGS(word),
                     word.data[0]);
}

void xyz_species_warn(struct view rows, const struct xyz_header *header,
                      const struct read_options *options, struct bytes *warnings)
{
    const struct xyz_column *const *roles = header->columns.roles;
    const struct xyz_column *types = xyz_species_mapped_types(&header->columns, options);
    const struct xyz_column *column = types ? types : roles[XYZ_SPECIES];
    if (roles[XYZ_NUMBERS] && !types)
        return;
    if (!column) {
        warnings_add(warnings, "Properties names neither species nor Z, so every atom is X%s",
                     roles[XYZ_TYPES] ? "; type_map gives each type its element" : "");
        return;
    }
    for (struct view row, word, earlier = {0}; view_split(&rows, '\n', &row); earlier = word) {
        word = word_in_row(row, column);
        if (!word.size || view_equals(word, earlier))
            continue;
        struct xyz_species species = xyz_species_identify(word, header, options);
        warn_of(word, types && !species.is_name ? (struct xyz_species){-1} : species, warnings);
    }
}
