/* Trims the original text of an XYZ frame, so that it can stand between other frames. */
#include "store/frames/xyz_trim.h"

#include "store/frames/cursor.h"
#include "store/tensors/impostor.h"

struct view xyz_trim(struct view frame)
{
    struct text_cursor cursor = {.rest = frame};
    struct view line;
    while (cursor_take_line(&cursor, &line) && !line.size)
        frame = cursor.rest;
    if (view_starts_with(line, view_of(BYTE_ORDER_MARK)))
        frame = view_after(frame, (size_t)(line.data - frame.data) + strlen(BYTE_ORDER_MARK));
    /* The comment line stays, even if it is blank and last. */
    cursor_take_line(&cursor, &line);
    struct view rows = view_trim(cursor.rest);
    if (rows.size) {
        cursor.rest = view_after(cursor.rest, (size_t)(rows.data - cursor.rest.data) + rows.size);
        cursor_take_line(&cursor, &line);
    }
    return (struct view){frame.data, frame.size - cursor.rest.size};
}
