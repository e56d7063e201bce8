/* Decimal text for numbers. Those of the usual sizes take a short exact path; the C library does
 * the rest. */
#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Every one is exact, so multiplying or dividing an exact integer by it rounds correctly. */
static const double POWERS_OF_TEN[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

enum { EXACT_DIGITS = 15, MAX_TEXT = 1100, EIGHT_DIGITS = 100000000 };
enum { WHOLE_ROOM = 20, DOUBLE_ROOM = 48 };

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

/* Writes a value from 0 to below 10^8 without leading zeros, and may spoil all of 8 bytes. */
static inline char *write_short(char *at, uint64_t value)
{
    uint64_t text = eight_digits(value);
    int zeros = __builtin_ctzll((text ^ ZEROS) | (uint64_t)1 << 56) / 8;
    text >>= 8 * zeros;
    memcpy(at, &text, sizeof text);
    return at + 8 - zeros;
}

static inline char *write_eight(char *at, uint64_t text)
{
    memcpy(at, &text, sizeof text);
    return at + sizeof text;
}

/* It may spoil all of WHOLE_ROOM bytes. */
static inline __attribute__((always_inline)) char *write_whole(char *at, uint64_t value)
{
    if (value < 100) {
        uint16_t text = (uint16_t)(value / 10 | value % 10 << 8 | 0x3030) >> 8 * (value < 10);
        memcpy(at, &text, sizeof text);
        return at + 2 - (value < 10);
    }
    if (value < EIGHT_DIGITS)
        return write_short(at, value);
    uint64_t upper = value / EIGHT_DIGITS;
    if (upper < EIGHT_DIGITS)
        at = write_short(at, upper);
    else
        at = write_eight(write_short(at, upper / EIGHT_DIGITS), eight_digits(upper % EIGHT_DIGITS));
    return write_eight(at, eight_digits(value % EIGHT_DIGITS));
}

void number_put_u64(struct bytes *out, uint64_t value)
{
    char *at = bytes_reserve(out, WHOLE_ROOM);
    if (at)
        out->size = (size_t)(write_whole(at, value) - out->data);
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

/* The fewest digits that read back as mantissa * 2^exponent, padded with zeros to `decimals`. With
 * that many, neighbouring doubles are from 1 to 10 apart. So the nearest integer always reads back,
 * and at most one multiple of ten does: if it is nearer than half the way to the next double. The
 * arithmetic is exact, and has no branch, as no predictor could learn one. */
static inline uint64_t shortest_digits(uint64_t mantissa, int exponent, int decimals)
{
    uint64_t five = POWERS_OF_FIVE[decimals]; /* the way to the next double, in units of `below` */
    int shift = (-exponent - decimals) & 63;  /* from 4 to 48 */
    uint128 scaled = (uint128)mantissa * five;
    uint64_t unit = (uint64_t)1 << shift, below = (uint64_t)scaled & (unit - 1);
    uint64_t digits = (uint64_t)(scaled >> shift), tens = digits / 10 * 10;
    uint64_t above_tens = (digits - tens) << shift | below;
    uint64_t nearest = digits + (2 * below + (digits & 1) > unit);
    bool up = 2 * (10 * unit - above_tens) < five, down = 2 * above_tens < five;
    return nearest + ((tens + 10 * (uint64_t)up - nearest) & -(uint64_t)(up | down));
}

#ifdef __SSE2__
/* Writes two values below 10^8 as sixteen digits, and returns how many precede the final zeros. */
static inline int write_sixteen(char *at, uint32_t first, uint32_t second)
{
    __m128i eights = _mm_set_epi64x(second, first);
    __m128i high = _mm_srli_epi64(_mm_mul_epu32(eights, _mm_set1_epi64x(109951163)), 40);
    __m128i low = _mm_sub_epi64(eights, _mm_mul_epu32(high, _mm_set1_epi64x(10000)));
    __m128i fours = high | _mm_slli_epi64(low, 32);
    high = _mm_srli_epi16(_mm_mulhi_epu16(fours, _mm_set1_epi16(5243)), 3);
    low = _mm_sub_epi16(fours, _mm_madd_epi16(high, _mm_set1_epi16(100)));
    __m128i twos = high | _mm_slli_epi32(low, 16);
    high = _mm_mulhi_epu16(twos, _mm_set1_epi16(6554));
    __m128i digits =
        _mm_sub_epi16(_mm_slli_epi16(twos, 8), _mm_mullo_epi16(high, _mm_set1_epi16(2559)));
    _mm_storeu_si128((__m128i *)at, digits | _mm_set1_epi8('0'));
    unsigned ink = (unsigned)_mm_movemask_epi8(_mm_cmpgt_epi8(digits, _mm_setzero_si128()));
    return 31 - __builtin_clz(ink << 1 | 1);
}
#else
static inline int write_sixteen(char *at, uint32_t first, uint32_t second)
{
    uint64_t upper = eight_digits(first), lower = eight_digits(second);
    write_eight(write_eight(at, upper), lower);
    if (second)
        return 16 - __builtin_clzll(lower ^ ZEROS) / 8;
    return first ? 8 - __builtin_clzll(upper ^ ZEROS) / 8 : 0;
}
#endif

/* For a value of a size that is written without an exponent. Below a power of two the doubles are
 * twice as close, but such a power has at most 14 digits here, so it is written exactly. */
static inline char *write_plain(char *at, double value)
{
    enum { DIGITS = 17 };
    uint64_t bits, whole = (uint64_t)(int64_t)fabs(value);
    memcpy(&bits, &value, sizeof bits);
    uint64_t mantissa = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)1 << 52;
    int exponent = (int)(bits >> 52 & 0x7FF) - 1075;
    int decimals = (-exponent * 1233 >> 12) + 1; /* 1233 / 4096 is log10(2) */
    uint64_t fraction = shortest_digits(mantissa, exponent, decimals) -
                        (whole * POWERS_OF_FIVE[decimals] << decimals);
    /* The fraction is written as some zeros, and then 17 digits. */
    int missing = decimals < DIGITS ? DIGITS - decimals : 0;
    fraction = fraction * POWERS_OF_FIVE[missing] << missing;
    uint32_t upper = (uint32_t)(fraction / EIGHT_DIGITS);
    *at = '-';
    at = write_whole(at + (bits >> 63), whole);
    write_eight(at, ZEROS << 8 | '.');
    at += 1 + decimals + missing - DIGITS;
    *at++ = (char)('0' + upper / EIGHT_DIGITS);
    return at + write_sixteen(at, upper % EIGHT_DIGITS, (uint32_t)(fraction % EIGHT_DIGITS));
}

static __attribute__((noinline)) char *write_any(char *at, double value)
{
    if (value == 0)
        return stpcpy(at, signbit(value) ? "-0.0" : "0.0");
    for (int digits = EXACT_DIGITS; digits <= 17; digits++) {
        snprintf(at, DOUBLE_ROOM, "%.*g", digits, value);
        if (digits == 17 || strtod(at, NULL) == value)
            break;
    }
    return stpcpy(at + strlen(at), strpbrk(at, ".e") ? "" : ".0");
}

void number_put_double(struct bytes *out, double value)
{
    char *at = bytes_reserve(out, DOUBLE_ROOM);
    if (!at)
        return;
    at = fabs(value) < 1e14 && fabs(value) >= 1e-5 ? write_plain(at, value) : write_any(at, value);
    out->size = (size_t)(at - out->data);
}

void number_put_real(struct bytes *out, double value)
{
    if (isfinite(value))
        number_put_double(out, value);
    else
        bytes_put_text(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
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
