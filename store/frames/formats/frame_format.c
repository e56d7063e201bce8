/* The rows of the table of formats, and the ways to find and use one. */
#include "store/frames/formats/frame_format.h"

#include "store/files/signatures.h"
#include "store/frames/formats/con/con.h"
#include "store/frames/formats/xyz/xyz.h"
#include "store/frames/text/text_faults.h"

#include <assert.h>

/* A file whose name says nothing is of the first format that recognises it. */
static const struct frame_format FORMATS[] = {
    [FORMAT_CON] =
        {
            .name = "con",
            .media_type = "chemical/x-con",
            .suffixes = {".con", ".convel"},
            .recognise = con_recognise,
            .read = con_read,
            .write = con_write,
            .is_reserved_key = con_is_reserved_key,
            .keeps_reserved_keys = true,
        },
    [FORMAT_XYZ] =
        {
            .name = "extxyz",
            .media_type = "chemical/x-xyz",
            .suffixes = {".xyz", ".extxyz"},
            .recognise = xyz_recognise,
            .read = xyz_read,
            .notes_bytes = sizeof(struct xyz_findings),
            .settle = xyz_settle,
            .write = xyz_write,
            .is_reserved_key = xyz_is_reserved_key,
            .trim = xyz_trim,
        },
};

_Static_assert(COUNT_OF(FORMATS) == FORMAT_COUNT, "each format has a row");

const struct frame_format *frame_format_of(enum frame_format_id id)
{
    assert((size_t)id < FORMAT_COUNT);
    return &FORMATS[id];
}

enum status frame_format_find(enum frame_format_id id, const struct frame_format **format,
                              struct error *err)
{
    if ((size_t)id >= COUNT_OF(FORMATS))
        return error_set(err, STATUS_BAD_FILE, "there is no frame format number %d", (int)id);
    *format = &FORMATS[id];
    return STATUS_OK;
}

bool frame_format_take_suffix(struct view *name, enum frame_format_id *id)
{
    for (enum frame_format_id row = 0; row < FORMAT_COUNT; row++)
        for (size_t i = 0; i < COUNT_OF(FORMATS[row].suffixes); i++) {
            const char *suffix = FORMATS[row].suffixes[i];
            if (suffix && view_ends_with_any_case(*name, suffix)) {
                name->size -= strlen(suffix);
                *id = row;
                return true;
            }
        }
    return false;
}

enum status frame_format_guess(struct view start, enum frame_format_id *id, struct error *err)
{
    if (view_starts_with(start, view_of(BYTE_ORDER_MARK)))
        start = view_after(start, strlen(BYTE_ORDER_MARK));
    for (enum frame_format_id row = 0; row < FORMAT_COUNT; row++)
        if (FORMATS[row].recognise(start)) {
            *id = row;
            return STATUS_OK;
        }
    TRY(text_faults_check_start(start, err));
    struct view line;
    view_split(&start, '\n', &line);
    return error_at_line(err, 1,
                         "the text is neither CON, which has the cell on lines 3 and 4, nor XYZ, "
                         "which starts with a count of atoms; it starts \"%.*s\"",
                         VIEW_ARGS(view_trim(line)));
}

void frame_format_trim(enum frame_format_id id, struct bytes *text, size_t start)
{
    const struct frame_format *format = frame_format_of(id);
    if (!format->trim || text->size == start)
        return;
    struct view frame = format->trim(view_after(bytes_view(text), start));
    memmove(text->data + start, frame.data, frame.size);
    text->size = start + frame.size;
}
