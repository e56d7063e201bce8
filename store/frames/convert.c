#include "store/frames/writers.h"

#include "base/number.h"

#include <math.h>

/* The keys that describe the frame's text, not its content. XYZ's are matched in any case. */
static const char *const CON_KEYS[] = {
    "con_spec_version", "con_spec_minor", "sections", "section_arity", "validate", "units", "pbc",
    "lattice_vectors",  "storage_dtypes",
};
static const char *const XYZ_KEYS[] = {"lattice", "properties", "pbc"};

static bool is_reserved(struct view key, enum frame_format format)
{
    for (size_t i = 0; format == FORMAT_CON && i < COUNT_OF(CON_KEYS); i++)
        if (view_is(key, CON_KEYS[i]))
            return true;
    for (size_t i = 0; format == FORMAT_XYZ && i < COUNT_OF(XYZ_KEYS); i++)
        if (view_is_any_case(key, XYZ_KEYS[i]))
            return true;
    return false;
}

enum key_fate convert_key_fate(struct view key, const struct frame *frame,
                               const struct reading *reading, enum frame_format target)
{
    const struct read_options *options = &reading->options;
    if (reading->format == FORMAT_CON && is_reserved(key, FORMAT_CON))
        return KEY_REPLACED;
    if (view_is(key, "energy"))
        return frame->has_energy && view_is(key, options->energy_key) ? KEY_REPLACED : KEY_RENAMED;
    if (view_is(key, "stress"))
        return frame->has_stress && view_is(key, options->stress_key) ? KEY_REPLACED : KEY_RENAMED;
    if (view_is(key, "fmax"))
        return isfinite(frame->stated_fmax) ? KEY_REPLACED : KEY_RENAMED;
    return is_reserved(key, target) ? KEY_RENAMED : KEY_KEPT;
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

enum status frame_convert(const struct frame *frame, const struct reading *reading,
                          enum frame_format format, struct arena *scratch, struct bytes *out,
                          struct error *err)
{
    TRY((format == FORMAT_CON ? con_write : xyz_write)(frame, reading, scratch, out, err));
    return bytes_status(out, err);
}
