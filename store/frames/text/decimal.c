/* Parses the text of a number, into digits and a form or into a double. */
#include "store/frames/text/decimal.h"

#include "base/number.h"

#include <ctype.h>
#include <math.h>

#define MINUS_SIGN "\u2212"

enum { MAX_EXPONENT = 250, MAX_HIGH_BITS = 14, MAX_TOKEN = 1100 };

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Takes digits eight at a time. `value` wraps past 19 of them. */
static const char *take_digits(const char *at, uint64_t *value)
{
    static const uint32_t SCALES[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (;;) {
        uint64_t chunk;
        memcpy(&chunk, at, sizeof chunk);
        chunk ^= 0x3030303030303030;
        uint64_t others = ((chunk + 0x7676767676767676) | chunk) & 0x8080808080808080;
        int count = others ? __builtin_ctzll(others) / 8 : 8;
        if (!count)
            return at;
        chunk <<= 64 - 8 * count;
        chunk = (chunk * 10 + (chunk >> 8)) & 0x00FF00FF00FF00FF;
        chunk = (chunk * 100 + (chunk >> 16)) & 0x0000FFFF0000FFFF;
        *value = *value * SCALES[count] + (uint32_t)(chunk * 10000 + (chunk >> 32));
        at += count;
        if (count < 8)
            return at;
    }
}

static bool take_long_digits(const char *at, const char *end, bool negative, int64_t *value,
                             union decimal_form *form)
{
    __int128 digits = 0;
    for (; at < end; at++)
        if (*at != '.')
            digits = digits * 10 + (*at - '0');
    if (digits >> (64 + MAX_HIGH_BITS))
        return false;
    digits = negative ? -digits : digits;
    *value = (int64_t)digits;
    form->high = (int16_t)((digits - *value) >> 64);
    return true;
}

static const char *take_exponent(const char *at, union decimal_form *form)
{
    const char *letters = EXPONENT_LETTERS;
    int letter = (int)(strchr(letters, *at++) - letters);
    bool negative = *at == '-', is_signed = negative || *at == '+';
    int count = 0, exponent = 0;
    for (at += is_signed; is_digit(*at) && count < 3; count++)
        exponent = exponent * 10 + (*at++ - '0');
    if (!count || is_digit(*at) || exponent > MAX_EXPONENT)
        return NULL;
    form->exponent = (int16_t)(negative ? -exponent : exponent);
    form->style = (int16_t)(form->style | count << STYLE_EXPONENT_DIGITS_SHIFT |
                            letter << STYLE_EXPONENT_LETTER_SHIFT |
                            (is_signed ? 0 : STYLE_EXPONENT_UNSIGNED) |
                            (negative && !exponent ? STYLE_EXPONENT_MINUS_ZERO : 0));
    return at;
}

const char *decimal_parse(const char *text, int64_t *value, union decimal_form *form)
{
    bool negative = *text == '-', plus = *text == '+';
    const char *start = text + (negative | plus), *at = start;
    uint64_t digits = 0;
    while (is_digit(*at))
        digits = digits * 10 + (uint64_t)(*at++ - '0');
    size_t whole = (size_t)(at - start);
    bool point = *at == '.';
    if (point)
        at = take_digits(at + 1, &digits);
    size_t count = (size_t)(at - start) - point;
    if (!count || count > DECIMAL_MAX_DIGITS)
        return NULL;

    form->decimals = (int16_t)(count - whole);
    form->digits = (int16_t)(whole > 1 && *start != '0' ? 1 : whole);
    form->exponent = form->high = 0;
    *value = (int64_t)(negative ? -digits : digits);
    if ((count > 19 || digits > INT64_MAX) && !take_long_digits(start, at, negative, value, form))
        return NULL;
    form->style = (int16_t)(point * STYLE_POINT | plus * STYLE_PLUS |
                            (negative & !*value & !form->high) * STYLE_MINUS_ZERO);
    return (*at | 0x21) == 'e' ? take_exponent(at, form) : at;
}

bool decimal_may_be_trimmed(int64_t value, const union decimal_form *form)
{
    return form->style & STYLE_TRIMMED ||
           (form->style == STYLE_POINT && !form->high && form->digits == 1 && form->decimals &&
            (form->decimals == 1 || value % 10));
}

bool decimal_trim(int64_t *value, union decimal_form *form, int decimals)
{
    const int64_t limit = 1000000000000000;
    int64_t scaled = *value;
    for (int i = form->decimals; i < decimals && scaled < limit && scaled > -limit; i++)
        scaled *= 10;
    if (decimals < form->decimals || scaled >= limit || scaled <= -limit)
        return false;
    *value = scaled;
    form->style |= STYLE_TRIMMED;
    form->decimals = (int16_t)decimals;
    return true;
}

bool decimal_form_is_valid(const union decimal_form *form)
{
    return form->decimals >= 0 && form->digits >= 0 &&
           form->decimals + form->digits <= DECIMAL_MAX_DIGITS && form->exponent >= -MAX_EXPONENT &&
           form->exponent <= MAX_EXPONENT && form->gap >= 0;
}

/* A double that was printed in full has more digits than number_parse_double() is quick with.
 * One with an exponent is left to that, since decimal_to_doubles() may itself call decimal_read().
 */
static bool read_long(struct view token, double *value)
{
    enum { SHORTEST = 17, LONGEST = 24 };
    if (token.size < SHORTEST || token.size > LONGEST)
        return false;
    char copy[LONGEST + 16] = {0};
    union decimal_form form = {0};
    int64_t digits;
    memcpy(copy, token.data, token.size);
    if (decimal_parse(copy, &digits, &form) != copy + token.size || form.exponent)
        return false;
    decimal_to_doubles(&digits, 1, &form, value, 1);
    return true;
}

bool decimal_read(struct view token, double *value)
{
    if (read_long(token, value) || number_parse_double(token, value))
        return true;
    char copy[MAX_TOKEN];
    if (token.size > sizeof copy)
        return false;
    size_t size = 0;
    for (size_t used; token.size; token = view_after(token, used)) {
        used = 1;
        if (view_starts_with(token, view_of(MINUS_SIGN))) {
            copy[size++] = '-';
            used = strlen(MINUS_SIGN);
        } else if (view_starts_with(token, view_of("*^"))) {
            copy[size++] = 'e';
            used = 2;
        } else {
            copy[size++] = (char)((token.data[0] | 0x20) == 'd' ? 'e' : token.data[0]);
        }
    }
    return number_parse_double((struct view){copy, size}, value);
}

static struct view without_sign(struct view token)
{
    return view_after(token, token.size && (token.data[0] == '-' || token.data[0] == '+'));
}

bool decimal_read_any(struct view token, double *value)
{
    struct view bare = without_sign(token);
    if (decimal_is_intended(bare))
        return decimal_read(token, value);
    *value = view_is_any_case(bare, "nan")                    ? NAN
             : bare.size < token.size && token.data[0] == '-' ? -INFINITY
                                                              : INFINITY;
    return isnan(*value) || view_is_any_case(bare, "inf") || view_is_any_case(bare, "infinity");
}

bool decimal_is_intended(struct view token)
{
    struct view bare = without_sign(token);
    if (!bare.size)
        return token.size > 0;
    return is_digit(bare.data[0]) || bare.data[0] == '.' || view_starts_with(bare, view_of("**")) ||
           view_starts_with(bare, view_of(MINUS_SIGN));
}

const char *decimal_fault(struct view token)
{
    struct view bare = without_sign(token);
    struct view head = {bare.data, bare.size < 3 ? bare.size : 3};
    if (view_is_any_case(head, "nan") || view_is_any_case(bare, "inf") ||
        view_is_any_case(bare, "infinity"))
        return "which is not finite; did the simulation diverge?";
    if (head.size && head.data[0] == '*')
        return "which Fortran writes when a number overflows its field";
    if (!head.size || (!isdigit((unsigned char)head.data[0]) && head.data[0] != '.'))
        return "which is not a number";
    if (memchr(token.data, ',', token.size))
        return "which is not a number; use a decimal point, and spaces between numbers";
    return "which is not a finite decimal number";
}
