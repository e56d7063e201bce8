/* Decides what becomes of each metadata key in another format, and writes numbers exactly. */
#include "store/frames/text/frame_writer.h"

#include "base/number.h"

#include <math.h>

enum key_fate convert_key_fate(struct view key, const struct frame *frame,
                               const struct key_rules *rules)
{
    const struct read_options *options = rules->options;
    if (rules->describes_source && rules->describes_source(key))
        return KEY_REPLACED;
    if (view_is(key, "energy"))
        return frame->has_energy && view_is(key, options->energy_key) ? KEY_REPLACED : KEY_RENAMED;
    if (view_is(key, "stress"))
        return frame->has_stress && view_is(key, options->stress_key) ? KEY_REPLACED : KEY_RENAMED;
    if (view_is(key, "fmax"))
        return isfinite(frame->stated_fmax) ? KEY_REPLACED : KEY_RENAMED;
    return rules->is_reserved(key) ? KEY_RENAMED : KEY_KEPT;
}

void convert_put_real(struct bytes *out, double value)
{
    if (isfinite(value))
        number_put_double(out, value);
    else
        bytes_put_text(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

void convert_put_reals(struct bytes *out, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            bytes_put_char(out, ' ');
        convert_put_real(out, values[i]);
    }
}

bool convert_has_cell(const struct frame *frame)
{
    for (size_t i = 0; i < 9; i++)
        if (frame->cell[i] != 0)
            return true;
    return false;
}
