/* Tells the target format's writer which keys the two formats reserve, and runs it. */
#include "store/frames/formats/frame_convert.h"

#include "store/frames/formats/frame_format.h"
#include "store/frames/formats/xyz/xyz_normalize.h"

static enum status make_rules(const struct read_settings *reading, enum frame_format_id target,
                              struct key_rules *rules, struct error *err)
{
    const struct frame_format *source;
    TRY(frame_format_find(reading->format, &source, err));
    *rules = (struct key_rules){
        .options = &reading->options,
        .describes_source = source->keeps_reserved_keys ? source->is_reserved_key : NULL,
        .is_reserved = frame_format_of(target)->is_reserved_key,
    };
    return STATUS_OK;
}

enum status frame_convert(const struct frame *frame, const struct read_settings *reading,
                          enum frame_format_id format, struct arena *scratch, struct bytes *out,
                          struct error *err)
{
    struct key_rules rules;
    TRY(make_rules(reading, format, &rules, err));
    TRY(frame_format_of(format)->write(frame, &rules, scratch, out, err));
    return bytes_status(out, err);
}

enum status frame_normalize(const struct frame *frame, const struct read_settings *reading,
                            const char *label_prefix, struct view trajectory, uint64_t index,
                            struct arena *scratch, struct bytes *out, struct error *err)
{
    struct key_rules rules;
    TRY(make_rules(reading, FORMAT_XYZ, &rules, err));
    rules.label_prefix = label_prefix;
    TRY(xyz_write_normalized(frame, &rules, trajectory, index, scratch, out, err));
    return bytes_status(out, err);
}
