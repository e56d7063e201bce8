/* Decides what becomes of each metadata key in another format, and writes numbers exactly. */
#include "store/frames/text/frame_writer.h"

#include "base/number.h"

#include <math.h>

enum key_fate frame_writer_key_fate(struct view key, const struct frame *frame,
                                    const struct key_rules *rules)
{
    const struct read_options *options = rules->options;
    if (rules->describes_source && rules->describes_source(key))
        return FATE_REPLACED;
    if (view_is(key, "energy"))
        return frame->has_energy && view_is(key, options->energy_key) ? FATE_REPLACED
                                                                      : FATE_RENAMED;
    if (view_is(key, "stress"))
        return frame->has_stress && view_is(key, options->stress_key) ? FATE_REPLACED
                                                                      : FATE_RENAMED;
    if (view_is(key, "fmax"))
        return isfinite(frame->stated_fmax) ? FATE_REPLACED : FATE_RENAMED;
    return rules->is_reserved(key) ? FATE_RENAMED : FATE_KEPT;
}

void frame_writer_put_reals(struct bytes *out, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            bytes_put_char(out, ' ');
        number_put_real(out, values[i]);
    }
}

bool frame_writer_has_cell(const struct frame *frame)
{
    for (size_t i = 0; i < 9; i++)
        if (frame->cell[i] != 0)
            return true;
    return false;
}
