/* Decimal text for numbers. Those of up to 15 digits take a short exact path; the C library does
 * the rest. */
#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Every one is exact, so multiplying or dividing an exact integer by it rounds correctly. */
static const double POWERS_OF_TEN[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

enum { EXACT_DIGITS = 15, MAX_TEXT = 1100 };

typedef unsigned __int128 uint128;

static const uint64_t ZEROS = 0x3030303030303030; /* eight of the digit */

/* The eight digits of a value below 10^8, the first in the lowest byte. Each step halves the runs
 * of digits, in all of them at once. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t high = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = high | (fours - high * 100) << 16;
    high = twos * 103 >> 10 & 0x000F000F000F000F;
    return (high | (twos - high * 10) << 8) + ZEROS;
}

/* Writes backwards from `end`, and returns the start. */
static char *write_digits(char *end, uint64_t value)
{
    do {
        *--end = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    return end;
}

void number_put_u64(struct bytes *out, uint64_t value)
{
    char text[20], *end = text + sizeof text;
    char *start = write_digits(end, value);
    bytes_put(out, start, (size_t)(end - start));
}

void number_put_i64(struct bytes *out, int64_t value)
{
    if (value < 0)
        bytes_put_char(out, '-');
    number_put_u64(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static const uint64_t POWERS_OF_FIVE[] = {1,
                                          5,
                                          25,
                                          125,
                                          625,
                                          3125,
                                          15625,
                                          78125,
                                          390625,
                                          1953125,
                                          9765625,
                                          48828125,
                                          244140625,
                                          1220703125,
                                          6103515625,
                                          30517578125,
                                          152587890625,
                                          762939453125,
                                          3814697265625,
                                          19073486328125,
                                          95367431640625,
                                          476837158203125,
                                          2384185791015625};

/* Rounds a value to `decimals`, in exact arithmetic, and tells whether that reads back as it: that
 * is so if it is nearer than half the way to the next double. */
static inline bool round_exactly(uint64_t mantissa, int exponent, int decimals, uint64_t *digits)
{
    uint64_t five = POWERS_OF_FIVE[decimals];
    int shift = -exponent - decimals; /* from 1 to 54 */
    uint128 scaled = (uint128)mantissa * five;
    uint64_t unit = (uint64_t)1 << shift, below = (uint64_t)scaled & (unit - 1);
    *digits = (uint64_t)(scaled >> shift);
    bool rounds_up = 2 * below + (*digits & 1) > unit;
    *digits += rounds_up;
    /* Below a power of two, the doubles are twice as close. */
    uint64_t distance = rounds_up ? unit - below : below << (mantissa == (uint64_t)1 << 52);
    return 2 * distance < five;
}

/* Most values are of a size that is written without an exponent, and need no call to printf. */
static bool put_plain_decimal(struct bytes *out, double value)
{
    enum { TEXT = 24, ROOM = 2 * TEXT + 2 };
    double magnitude = fabs(value);
    if (magnitude >= 1e14 || magnitude < 1e-5)
        return false;
    uint64_t bits, digits[3];
    memcpy(&bits, &magnitude, sizeof bits);
    uint64_t mantissa = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    int exponent = (int)(bits >> 52) - 1075;
    /* 1233 / 4096 is log10(2), which gives the digits before the point, or one too few. */
    int whole = ((exponent + 52 + 4096) * 1233 >> 12) - 1233 + 1;
    whole += magnitude * POWERS_OF_TEN[6] >= POWERS_OF_TEN[whole + 6];
    int decimals = EXACT_DIGITS - whole;
    int more = 0;
    if (!round_exactly(mantissa, exponent, decimals, &digits[0])) {
        more = 2 - round_exactly(mantissa, exponent, decimals + 1, &digits[1]);
        if (!round_exactly(mantissa, exponent, decimals + 2, &digits[2]))
            return false;
    }
    char *at = bytes_reserve(out, ROOM);
    if (!at)
        return false;
    uint64_t upper = digits[more] / 100000000;
    uint64_t text[2 * TEXT / 8] = {ZEROS + (upper / 100000000 << 56),
                                   eight_digits(upper % 100000000),
                                   eight_digits(digits[more] % 100000000)};
    decimals += more;
    const char *point = (char *)text + TEXT - decimals, *start = point - (whole > 1 ? whole : 1);
    start -= start[-1] != '0'; /* rounding up has added a digit */
    decimals -= text[2] != ZEROS ? __builtin_clzll(text[2] ^ ZEROS) / 8
                                 : 8 + __builtin_clzll((text[1] ^ ZEROS) | 1) / 8;
    decimals = decimals < 1 ? 1 : decimals;
    *at = '-';
    at += signbit(value) != 0;
    memcpy(at, start, TEXT);
    at += point - start;
    *at++ = '.';
    memcpy(at, point, TEXT);
    out->size = (size_t)(at + decimals - out->data);
    return true;
}

void number_put_double(struct bytes *out, double value)
{
    if (put_plain_decimal(out, value))
        return;
    if (value == 0) {
        bytes_put_text(out, signbit(value) ? "-0.0" : "0.0");
        return;
    }
    char text[32];
    for (int digits = EXACT_DIGITS; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (digits == 17 || strtod(text, NULL) == value)
            break;
    }
    bytes_put_text(out, text);
    if (!strpbrk(text, ".e"))
        bytes_put_text(out, ".0");
}

static size_t take_sign(struct view *text)
{
    size_t size = text->size && (text->data[0] == '-' || text->data[0] == '+');
    *text = view_after(*text, size);
    return size;
}

/* `value` wraps on a long run, so it means something only if the returned count is small. */
static size_t take_digits(struct view *text, uint64_t *value)
{
    size_t count = 0;
    for (; count < text->size && text->data[count] >= '0' && text->data[count] <= '9'; count++)
        *value = *value * 10 + (uint64_t)(text->data[count] - '0');
    *text = view_after(*text, count);
    return count;
}

static bool is_exponent(struct view text)
{
    uint64_t ignored = 0;
    if ((text.data[0] | 0x20) != 'e')
        return false;
    text = view_after(text, 1);
    take_sign(&text);
    return take_digits(&text, &ignored) && !text.size;
}

bool number_parse_double(struct view text, double *value)
{
    struct view rest = text;
    uint64_t scaled = 0;
    bool negative = take_sign(&rest) && text.data[0] == '-';
    size_t whole = take_digits(&rest, &scaled), decimals = 0;
    if (rest.size && rest.data[0] == '.') {
        rest = view_after(rest, 1);
        decimals = take_digits(&rest, &scaled);
    }
    if (whole + decimals == 0 || (rest.size && !is_exponent(rest)) || text.size >= MAX_TEXT)
        return false;
    if (!rest.size && whole + decimals <= EXACT_DIGITS) {
        *value = (negative ? -(double)scaled : (double)scaled) / POWERS_OF_TEN[decimals];
        return true;
    }
    char copy[MAX_TEXT];
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    *value = strtod(copy, NULL);
    return isfinite(*value);
}
