/* Tells the target format's writer which keys the two formats reserve, and runs it. */
#include "store/frames/formats/frame_convert.h"

#include "store/frames/formats/frame_format.h"

enum status frame_convert(const struct frame *frame, const struct read_settings *reading,
                          enum frame_format_id format, struct arena *scratch, struct bytes *out,
                          struct error *err)
{
    const struct frame_format *source, *target = frame_format_of(format);
    TRY(frame_format_find(reading->format, &source, err));
    struct key_rules rules = {
        .options = &reading->options,
        .describes_source = source->keeps_reserved_keys ? source->is_reserved_key : NULL,
        .is_reserved = target->is_reserved_key,
    };
    TRY(target->write(frame, &rules, scratch, out, err));
    return bytes_status(out, err);
}
