/* Numbers back to their text. Digits are made eight at a time in a register and written straight
 * to their place, each store spilling into what the next one overwrites. */
#include "store/frames/text/decimal.h"

typedef unsigned __int128 uint128;

enum { EIGHT_DIGITS = 100000000, MAX_SCALE = 19, SHORT_PADDING = 16 };

static const uint64_t SCALES[MAX_SCALE + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

/* Zero has none. */
static size_t count_digits(uint64_t value)
{
    size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + (value >= SCALES[guess]);
}

/* Writes a value below 10^8 as `count` digits, from 1 to 8. */
static inline char *put_chunk(char *at, uint32_t value, size_t count)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t upper = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t twos = upper | (fours - 100 * upper) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
    uint64_t text = (tens | (twos - 10 * tens) << 8 | 0x3030303030303030) >> 8 * (8 - count);
    memcpy(at, &text, sizeof text);
    return at + count;
}

/* `count` is at most 24. */
static inline char *put_digits(char *at, uint64_t value, size_t count)
{
    if (count <= 1) {
        *at = (char)('0' + value);
        return at + count;
    }
    if (count <= 8)
        return put_chunk(at, (uint32_t)value, count);
    uint64_t upper = value / EIGHT_DIGITS;
    if (count > 16)
        at = put_chunk(at, (uint32_t)(upper / EIGHT_DIGITS), count - 16);
    at = put_chunk(at, (uint32_t)(upper % EIGHT_DIGITS), count > 16 ? 8 : count - 8);
    return put_chunk(at, (uint32_t)(value % EIGHT_DIGITS), 8);
}

static size_t count_exponent_digits(const union decimal_form *form)
{
    return form->style >> STYLE_EXPONENT_DIGITS_SHIFT & 3;
}

static char *put_exponent(char *at, const union decimal_form *form)
{
    if (!count_exponent_digits(form))
        return at;
    *at++ = EXPONENT_LETTERS[form->style >> STYLE_EXPONENT_LETTER_SHIFT & 3];
    if (!(form->style & STYLE_EXPONENT_UNSIGNED))
        *at++ = form->exponent < 0 || form->style & STYLE_EXPONENT_MINUS_ZERO ? '-' : '+';
    return put_digits(at, (uint64_t)(form->exponent < 0 ? -form->exponent : form->exponent),
                      count_exponent_digits(form));
}

/* Writes the spaces and the sign of a number that has `count` digits. */
static inline char *put_start(char *at, const union decimal_form *form, size_t lead, bool negative,
                              size_t count)
{
    bool has_sign = negative | !!(form->style & (STYLE_PLUS | STYLE_MINUS_ZERO));
    size_t length = has_sign + count + (form->style & STYLE_POINT);
    if (count_exponent_digits(form))
        length += 1 + !(form->style & STYLE_EXPONENT_UNSIGNED) + count_exponent_digits(form);
    size_t spaces = form_spaces(form, lead + length);
    memset(at, ' ', SHORT_PADDING);
    if (spaces > SHORT_PADDING)
        memset(at, ' ', spaces);
    at[spaces] = form->style & STYLE_PLUS ? '+' : '-';
    return at + spaces + has_sign;
}

static __attribute__((noinline)) char *print_long(int64_t value, const union decimal_form *form,
                                                  size_t lead, char *at)
{
    __int128 number = value + form->high * ((__int128)1 << 64);
    char reversed[DECIMAL_MAX_DIGITS] = {0};
    size_t count = 0, decimals = (size_t)form->decimals, fewest = decimals + (size_t)form->digits;
    for (uint128 rest = (uint128)(number < 0 ? -number : number); rest || count < fewest;
         rest /= 10)
        reversed[count++] = (char)('0' + rest % 10);
    at = put_start(at, form, lead, number < 0, count);
    while (count > decimals)
        *at++ = reversed[--count];
    if (form->style & STYLE_POINT)
        *at++ = '.';
    while (count)
        *at++ = reversed[--count];
    return put_exponent(at, form);
}

char *decimal_print(int64_t value, const union decimal_form *form, size_t lead, char *out)
{
    if (form->high || form->decimals > MAX_SCALE || form->digits > MAX_SCALE)
        return print_long(value, form, lead, out);
    uint64_t sign = (uint64_t)(value >> 63), digits = ((uint64_t)value ^ sign) - sign;
    size_t decimals = (size_t)form->decimals;
    uint64_t whole = decimals ? digits / SCALES[decimals] : digits;
    size_t count = count_digits(whole);
    count = count < (size_t)form->digits ? (size_t)form->digits : count;

    char *at = put_digits(put_start(out, form, lead, value < 0, count + decimals), whole, count);
    if (form->style & STYLE_POINT) {
        *at = '.';
        at = put_digits(at + 1, digits - whole * SCALES[decimals], decimals);
    }
    return put_exponent(at, form);
}
