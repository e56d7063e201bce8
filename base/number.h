/* Numbers to and from decimal text. */
#pragma once

#include "base/bytes.h"

void number_put_u64(struct bytes *out, uint64_t value);
void number_put_i64(struct bytes *out, int64_t value);

/* Short text that reads back as exactly this finite value, and always as a real: "2.0", "1e+22". */
void number_put_double(struct bytes *out, double value);

/* The same for any value: "nan", "inf" or "-inf" if it is not finite. */
void number_put_real(struct bytes *out, double value);

/* Reads [sign] digits [. digits] [e [sign] digits], with a digit on at least one side of the
 * point, rounding correctly. False for anything else, and for a value too large to be finite. */
bool number_parse_double(struct view text, double *value);
