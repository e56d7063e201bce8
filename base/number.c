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

/* Writes backwards from `end`, padding with zeros to `width`, and returns the start. */
static char *write_digits(char *end, uint64_t value, int width)
{
    do {
        *--end = (char)('0' + value % 10);
        value /= 10;
    } while (--width > 0 || value);
    return end;
}

void number_put_u64(struct bytes *out, uint64_t value)
{
    char text[20], *end = text + sizeof text;
    char *start = write_digits(end, value, 1);
    bytes_put(out, start, (size_t)(end - start));
}

void number_put_i64(struct bytes *out, int64_t value)
{
    if (value < 0)
        bytes_put_char(out, '-');
    number_put_u64(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Most values were read from text of a few decimals, and need no call to printf. */
static bool put_short_decimal(struct bytes *out, double value)
{
    double magnitude = fabs(value);
    if (magnitude >= 1e14 || (magnitude < 1e-5 && magnitude != 0))
        return false;
    int decimals = EXACT_DIGITS;
    while (magnitude >= POWERS_OF_TEN[EXACT_DIGITS - decimals])
        decimals--;
    uint64_t scale = (uint64_t)POWERS_OF_TEN[decimals];
    uint64_t scaled = (uint64_t)llrint(magnitude * POWERS_OF_TEN[decimals]);
    if ((double)scaled / POWERS_OF_TEN[decimals] != magnitude)
        return false;
    char text[40], *end = text + sizeof text;
    char *start = write_digits(end, scaled % scale, decimals);
    *--start = '.';
    start = write_digits(start, scaled / scale, 1);
    if (signbit(value))
        *--start = '-';
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    bytes_put(out, start, (size_t)(end - start));
    return true;
}

void number_put_double(struct bytes *out, double value)
{
    if (put_short_decimal(out, value))
        return;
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
