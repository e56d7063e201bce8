/* A number as a file spells it: its digits as one integer, and a form that says how they were
 * written. The two give back the exact text, and the nearest double. */
#pragma once

#include "base/view.h"

enum decimal_style {
    STYLE_POINT = 1 << 0,
    STYLE_PLUS = 1 << 1,
    STYLE_MINUS_ZERO = 1 << 2,
    STYLE_WORD = 1 << 3,   /* the value is the number of a word, and the text is that word */
    STYLE_ABSENT = 1 << 4, /* the row lacks this field */
    STYLE_EXPONENT_DIGITS_SHIFT = 5, /* two bits; 0 when there is no exponent */
    STYLE_EXPONENT_LETTER_SHIFT = 7, /* two bits, which pick from EXPONENT_LETTERS */
    STYLE_EXPONENT_UNSIGNED = 1 << 9,
    STYLE_EXPONENT_MINUS_ZERO = 1 << 10,
    STYLE_TRIMMED = 1 << 11, /* zeros that end the decimals are left out, except for the first */
};

#define EXPONENT_LETTERS "eEdD"

enum { FORM_PARTS = 8, DECIMAL_MAX_DIGITS = 38, DECIMAL_MAX_TEXT = 64 };

/* Everything about a field but its value. Most columns have one form for all their rows. */
union decimal_form {
    struct {
        int16_t style;
        int16_t decimals;
        int16_t digits; /* the fewest before the point: 0 for ".5", 3 for "007", usually 1 */
        int16_t exponent;
        int16_t high; /* the digits are value + high * 2^64 */
        /* The blanks before the field: a prefix, then max(gap, width - its length) spaces. */
        int16_t prefix; /* the number of a word plus one, or 0 */
        int16_t gap;
        int16_t width;
    };
    int16_t parts[FORM_PARTS];
};

static inline bool form_equals(const union decimal_form *a, const union decimal_form *b)
{
    return !memcmp(a->parts, b->parts, sizeof a->parts);
}

/* Whether a number is spelled as STYLE_TRIMMED would spell it. */
bool decimal_may_be_trimmed(int64_t value, const union decimal_form *form);

/* Gives such a number that style and at least as many `decimals`. False, with nothing changed, if
 * it would then have over 15 digits. */
bool decimal_trim(int64_t *value, union decimal_form *form, int decimals);

/* Reads the number that starts `text` into `value` and the spelling in `form`, and returns its
 * end. NULL if there is none, or if it has too many digits or too large an exponent for a form.
 * A byte that is no part of a number must follow, with 8 readable bytes after it. */
const char *decimal_parse(const char *text, int64_t *value, union decimal_form *form);

/* Whether the functions below can be given a form that came from outside. */
bool decimal_form_is_valid(const union decimal_form *form);

/* The spaces before a field. `taken` is its length, with any lead from the field before. */
static inline size_t form_spaces(const union decimal_form *form, size_t taken)
{
    ptrdiff_t padding = form->width - (ptrdiff_t)taken;
    return (size_t)(padding > form->gap ? padding : form->gap);
}

/* Writes the spaces and the number, and returns their end. It may write to all of the
 * form_spaces(form, 0) + DECIMAL_MAX_TEXT bytes at `out`. */
char *decimal_print(int64_t value, const union decimal_form *form, size_t lead, char *out);

/* Converts `count` values of one form, rounding correctly, to every `stride`th place of `out`. */
void decimal_to_doubles(const int64_t *values, size_t count, const union decimal_form *form,
                        double *out, size_t stride);

/* The same for values that each have a form. It stops before a word, and returns how many it did.
 */
size_t decimal_each_to_double(const int64_t *values, size_t count, const union decimal_form *forms,
                              double *out, size_t stride);

/* Reads a whole token of any length as a finite double. Takes Fortran's "1.5D+02",
 * Mathematica's "1.5*^2" and the typeset minus sign too. */
bool decimal_read(struct view token, double *value);

/* The same, but also takes "nan", "inf" and "infinity", in any case and with a sign. */
bool decimal_read_any(struct view token, double *value);

/* Whether a token starts as a number does, so that it is a faulty one if it cannot be read. */
bool decimal_is_intended(struct view token);

/* Why decimal_read() refused a token, to follow "... is TOKEN, ". */
const char *decimal_fault(struct view token);
