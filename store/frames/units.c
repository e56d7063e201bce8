/* Parses a unit expression into a factor and powers of length, energy and mass. */
#include "store/frames/units.h"

#include "base/number.h"

#include <math.h>

enum { BASE_DIMENSIONS = 3, MAX_DEPTH = 16 };

struct unit {
    double factor;
    double powers[BASE_DIMENSIONS]; /* of length, energy and mass */
};

/* CODATA 2018. */
#define JOULE (1 / 1.602176634e-19)
#define FEMTOSECOND (1 / 10.180505710774743)

static const struct {
    const char *name;
    const char *example;
    double powers[BASE_DIMENSIONS];
} QUANTITIES[QUANTITY_COUNT + 1] = {
    [QUANTITY_LENGTH] = {"length", "angstrom, nm or bohr", {1, 0, 0}},
    [QUANTITY_ENERGY] = {"energy", "eV, hartree or kcal/mol", {0, 1, 0}},
    [QUANTITY_MASS] = {"mass", "amu or kg", {0, 0, 1}},
    [QUANTITY_TIME] = {"time", "fs or ps", {1, -0.5, 0.5}},
    [QUANTITY_VELOCITY] = {"velocity", "angstrom/fs", {0, 0.5, -0.5}},
    [QUANTITY_FORCE] = {"force", "eV/angstrom", {-1, 1, 0}},
    [QUANTITY_COUNT] = {0}, /* a plain number */
};

static const struct {
    const char *names[6];
    enum quantity quantity;
    double factor;
} UNITS[] = {
    /* The three spellings are the two cases of the letter, and the angstrom sign. */
    {{"angstrom", "a", "ang", "\u00E5", "\u00C5", "\u212B"}, QUANTITY_LENGTH, 1},
    {{"ev"}, QUANTITY_ENERGY, 1},
    {{"amu", "u", "da", "dalton"}, QUANTITY_MASS, 1},
    {{"fs", "femtosecond"}, QUANTITY_TIME, FEMTOSECOND},
    {{"m", "meter", "metre"}, QUANTITY_LENGTH, 1e10},
    {{"nm", "nanometer", "nanometre"}, QUANTITY_LENGTH, 10},
    {{"bohr", "a0"}, QUANTITY_LENGTH, 0.529177210903},
    {{"mev"}, QUANTITY_ENERGY, 1e-3},
    {{"hartree", "ha"}, QUANTITY_ENERGY, 27.211386245988},
    {{"rydberg", "ry"}, QUANTITY_ENERGY, 27.211386245988 / 2},
    {{"j", "joule"}, QUANTITY_ENERGY, JOULE},
    {{"kj"}, QUANTITY_ENERGY, 1000 * JOULE},
    {{"kcal"}, QUANTITY_ENERGY, 4184 * JOULE},
    {{"kg", "kilogram"}, QUANTITY_MASS, 1 / 1.66053906660e-27},
    {{"ps", "picosecond"}, QUANTITY_TIME, 1e3 * FEMTOSECOND},
    {{"ns", "nanosecond"}, QUANTITY_TIME, 1e6 * FEMTOSECOND},
    {{"s", "second"}, QUANTITY_TIME, 1e15 * FEMTOSECOND},
    {{"mol"}, QUANTITY_COUNT, 6.02214076e23},
};

const char *quantity_name(enum quantity quantity)
{
    return QUANTITIES[quantity].name;
}

static bool take(struct view *rest, char c)
{
    *rest = view_trim(*rest);
    bool found = rest->size && rest->data[0] == c;
    *rest = view_after(*rest, found);
    return found;
}

/* A name or a number. */
static struct view take_atom(struct view *rest)
{
    *rest = view_trim(*rest);
    struct view atom = {rest->data, 0};
    while (atom.size < rest->size && !strchr("*/^() \t", rest->data[atom.size]))
        atom.size++;
    *rest = view_after(*rest, atom.size);
    return atom;
}

static bool find_unit(struct view name, struct unit *unit)
{
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        for (size_t n = 0; n < COUNT_OF(UNITS[i].names) && UNITS[i].names[n]; n++)
            if (view_is_any_case(name, UNITS[i].names[n])) {
                unit->factor = UNITS[i].factor;
                memcpy(unit->powers, QUANTITIES[UNITS[i].quantity].powers, sizeof unit->powers);
                return true;
            }
    return false;
}

/* "2", "-1", "(0.5)" or "(1/2)". */
static bool take_exponent(struct view *rest, double *exponent)
{
    bool bracketed = take(rest, '(');
    double divisor = 1;
    if (!number_parse_double(take_atom(rest), exponent) ||
        (bracketed && take(rest, '/') && !number_parse_double(take_atom(rest), &divisor)))
        return false;
    *exponent /= divisor;
    return !bracketed || take(rest, ')');
}

static bool take_product(struct view *rest, int depth, struct unit *product)
{
    *product = (struct unit){.factor = 1};
    bool divides = false;
    do {
        struct unit term;
        double exponent = 1;
        bool valid = take(rest, '(') ? depth < MAX_DEPTH && take_product(rest, depth + 1, &term) &&
                                           take(rest, ')')
                                     : find_unit(take_atom(rest), &term);
        if (!valid || (take(rest, '^') && !take_exponent(rest, &exponent)))
            return false;
        double factor = exponent == 1 ? term.factor : pow(term.factor, exponent);
        product->factor = divides ? product->factor / factor : product->factor * factor;
        for (size_t i = 0; i < BASE_DIMENSIONS; i++)
            product->powers[i] += term.powers[i] * (divides ? -exponent : exponent);
        divides = take(rest, '/');
    } while (divides || take(rest, '*'));
    return true;
}

enum status unit_factor(struct view expression, enum quantity quantity, enum status on_failure,
                        double *factor, struct error *err)
{
    struct view rest = expression;
    struct unit unit;
    if (!take_product(&rest, 0, &unit) || view_trim(rest).size || !isnormal(unit.factor))
        return error_set(
            err, on_failure,
            "\"%.*s\" is not a known unit, or units joined by * / ^; for %s use, say, %s",
            VIEW_ARGS(expression), QUANTITIES[quantity].name, QUANTITIES[quantity].example);
    for (size_t i = 0; i < BASE_DIMENSIONS; i++)
        if (!(fabs(unit.powers[i] - QUANTITIES[quantity].powers[i]) < 1e-9))
            return error_set(err, on_failure, "\"%.*s\" is not a unit of %s, such as %s",
                             VIEW_ARGS(expression), QUANTITIES[quantity].name,
                             QUANTITIES[quantity].example);
    *factor = unit.factor;
    return STATUS_OK;
}
