/* Tells the target format's writer which keys the two formats reserve, and runs it. */
#include "store/frames/formats/frame_convert.h"

#include "store/frames/formats/frame_format.h"

enum status frame_convert(const struct frame *frame, const struct reading *reading,
                          enum frame_format format, struct arena *scratch, struct bytes *out,
                          struct error *err)
{
    const struct format *source, *target = format_of(format);
    TRY(format_find(reading->format, &source, err));
    struct key_rules rules = {
        .options = &reading->options,
        .describes_source = source->keeps_reserved_keys ? source->is_reserved_key : NULL,
        .is_reserved = target->is_reserved_key,
    };
    TRY(target->write(frame, &rules, scratch, out, err));
    return bytes_status(out, err);
}
