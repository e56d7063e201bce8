/* Scaled integers to the nearest double. Dividing by a power of ten is right only while both are
 * exact, which 17 decimals are not. */
#include "store/frames/text/decimal.h"

#include <math.h>

typedef unsigned __int128 uint128;

/* With more decimals than the first, values are seldom small. 5^27 is the last to fit 63 bits. */
enum { MAX_SMALL_DECIMALS = 15, MAX_POWER = 27 };

struct power_of_ten {
    double ten;
    uint64_t five;
    uint64_t reciprocal; /* 2^(63 + bits) / five, rounded down, so that its top bit is set */
    int bits;            /* of five */
};

#define BITS(five) (64 - __builtin_clzll(five))
#define POWER(ten, five)                                                                           \
    {                                                                                              \
        ten, five, (uint64_t)((((uint128)1 << (63 + BITS(five))) - 1) / (five)), BITS(five)        \
    }

static const struct power_of_ten POWERS[MAX_POWER + 1] = {
    POWER(1e0, 1),
    POWER(1e1, 5),
    POWER(1e2, 25),
    POWER(1e3, 125),
    POWER(1e4, 625),
    POWER(1e5, 3125),
    POWER(1e6, 15625),
    POWER(1e7, 78125),
    POWER(1e8, 390625),
    POWER(1e9, 1953125),
    POWER(1e10, 9765625),
    POWER(1e11, 48828125),
    POWER(1e12, 244140625),
    POWER(1e13, 1220703125),
    POWER(1e14, 6103515625),
    POWER(1e15, 30517578125),
    POWER(1e16, 152587890625),
    POWER(1e17, 762939453125),
    POWER(1e18, 3814697265625),
    POWER(1e19, 19073486328125),
    POWER(1e20, 95367431640625),
    POWER(1e21, 476837158203125),
    POWER(1e22, 2384185791015625),
    POWER(1e23, 11920928955078125),
    POWER(1e24, 59604644775390625),
    POWER(1e25, 298023223876953125),
    POWER(1e26, 1490116119384765625),
    POWER(1e27, 7450580596923828125),
};

/* The quotient has at least 63 bits, and its last is set if anything was left over, so the one
 * rounding in the cast is the right one. */
static double divide_exactly(uint128 digits, int decimals)
{
    uint64_t upper = (uint64_t)(digits >> 64), five = POWERS[decimals].five;
    int shift = (upper ? __builtin_clzll(upper) : 64 + __builtin_clzll((uint64_t)digits)) - 1;
    uint128 quotient = (digits << shift) / five;
    quotient |= quotient * five != digits << shift;
    return ldexp((double)quotient, -shift - decimals);
}

/* The product is less than 2 below the true quotient, which settles the rounding unless a tie
 * could lie between them. */
static inline double divide(uint64_t digits, int decimals)
{
    const struct power_of_ten *power = &POWERS[decimals];
    int shift = __builtin_clzll(digits);
    uint64_t product = (uint64_t)((uint128)(digits << shift) * power->reciprocal >> 64);
    if (((product + 2) & 0x1FF) <= 2)
        return divide_exactly(digits, decimals);
    uint64_t scale_bits = (uint64_t)(1023 + 2 - power->bits - shift - decimals) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)(product >> 1 | 1) * scale;
}

static double convert_any(int64_t value, const union decimal_form *form)
{
    __int128 number = value + form->high * ((__int128)1 << 64);
    int decimals = form->decimals - form->exponent;
    if (!number)
        return form->style & STYLE_MINUS_ZERO ? -0.0 : 0.0;
    if (decimals >= 0 && decimals <= MAX_POWER)
        return number < 0 ? -divide_exactly((uint128)-number, decimals)
                          : divide_exactly((uint128)number, decimals);
    union decimal_form bare = *form;
    bare.gap = bare.width = 0;
    char text[DECIMAL_MAX_TEXT];
    struct view token = {text, (size_t)(decimal_print(value, &bare, 0, text) - text)};
    double result;
    return decimal_read(token, &result) ? result : NAN;
}

/* Adding a small integer to the bits of 1.5 * 2^52 converts it, which works on two at a time.
 * False, with `out` spoiled, if a value was too large for that. */
static bool divide_small(const int64_t *values, size_t count, double ten, double *out,
                         size_t stride)
{
    typedef uint64_t integer_pair __attribute__((vector_size(16)));
    typedef double double_pair __attribute__((vector_size(16)));
    const uint64_t magic = 0x4338000000000000, exponent = magic >> 52 << 52;
    integer_pair changed = {0, 0};
    for (size_t i = 0; i < count; i += 2) {
        size_t next = i + 1 < count ? i + 1 : i;
        integer_pair bits = (integer_pair){(uint64_t)values[i], (uint64_t)values[next]} + magic;
        double_pair quotients = ((double_pair)bits - 0x1.8p52) / ten;
        changed |= bits ^ exponent;
        out[i * stride] = quotients[0];
        out[next * stride] = quotients[1];
    }
    return !((changed[0] | changed[1]) >> 52);
}

void decimal_to_doubles(const int64_t *values, size_t count, const union decimal_form *form,
                        double *out, size_t stride)
{
    int decimals = form->decimals - form->exponent;
    if (form->high || form->style & STYLE_MINUS_ZERO || decimals < 0 || decimals > MAX_POWER) {
        for (size_t i = 0; i < count; i++)
            out[i * stride] = convert_any(values[i], form);
    } else if (count == 1 || decimals > MAX_SMALL_DECIMALS ||
               !divide_small(values, count, POWERS[decimals].ten, out, stride)) {
        for (size_t i = 0; i < count; i++) {
            uint64_t sign = (uint64_t)(values[i] >> 63);
            uint64_t digits = ((uint64_t)values[i] ^ sign) - sign;
            out[i * stride] = digits ? copysign(divide(digits, decimals), (double)values[i]) : 0.0;
        }
    }
}

size_t decimal_each_to_double(const int64_t *values, size_t count, const union decimal_form *forms,
                              double *out, size_t stride)
{
    size_t i = 0;
    for (; i < count && !(forms[i].style & STYLE_WORD); i++) {
        uint64_t sign = (uint64_t)(values[i] >> 63), digits = ((uint64_t)values[i] ^ sign) - sign;
        unsigned decimals = (unsigned)(forms[i].decimals - forms[i].exponent);
        if (digits && !forms[i].high && !(forms[i].style & STYLE_MINUS_ZERO) &&
            decimals <= MAX_POWER)
            out[i * stride] = copysign(divide(digits, (int)decimals), (double)values[i]);
        else
            out[i * stride] = convert_any(values[i], &forms[i]);
    }
    return i;
}
