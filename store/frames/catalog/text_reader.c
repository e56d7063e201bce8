/* Finds the frame that holds a byte of a trajectory's text, and reads on from there. */
#include "store/frames/catalog/text_reader.h"

#include <assert.h>

enum status text_reader_detach(struct text_reader *reader, struct arena *arena, struct error *err)
{
    struct trajectory *trajectory = &reader->trajectory;
    struct view *needed[] = {&trajectory->name, &trajectory->head, &trajectory->tail};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!(needed[i]->data = arena_copy(arena, *needed[i])))
            return error_no_memory(err);
    trajectory->path = trajectory->source = "";
    trajectory->warnings = (struct view){0};
    return STATUS_OK;
}

void text_reader_close(struct text_reader *reader)
{
    bytes_close(&reader->text);
    bytes_close(&reader->restored);
    recoder_close(&reader->recoder);
}

static enum status take_next_frame(struct text_reader *reader, struct error *err)
{
    const struct trajectory *trajectory = &reader->trajectory;
    if (reader->next_frame >= trajectory->frames)
        return error_set(err, STATUS_DAMAGED,
                         "the frames of \"%.*s\" are shorter than its text; ingest the file again",
                         VIEW_ARGS(trajectory->name));
    reader->offset += reader->text.size;
    bytes_clear(&reader->text);
    enum status status =
        frame_reader_text(reader->frames, trajectory, reader->next_frame++, &reader->text, err);
    if (status != STATUS_OK)
        reader->text.size = 0;
    return status;
}

/* The catalog knows where groups start, so a jump decodes from the start of one. */
static enum status move_to(struct text_reader *reader, uint64_t offset, struct error *err)
{
    if (!reader->text.size || offset - reader->offset > reader->text.size) {
        struct group_ref group;
        TRY(trajectory_group_of_byte(reader->frames->catalog, &reader->trajectory, offset, &group,
                                     err));
        reader->offset = group.offset;
        reader->next_frame = group.first_frame;
        bytes_clear(&reader->text);
    }
    while (offset - reader->offset >= reader->text.size)
        TRY(take_next_frame(reader, err));
    return STATUS_OK;
}

/* Some of the text from `offset` on, and at least a byte. */
static enum status text_at(struct text_reader *reader, uint64_t offset, struct view *text,
                           struct error *err)
{
    const struct trajectory *trajectory = &reader->trajectory;
    uint64_t tail_offset = trajectory->bytes - trajectory->tail.size;
    if (offset < trajectory->head.size) {
        *text = view_after(trajectory->head, offset);
    } else if (offset >= tail_offset) {
        *text = view_after(trajectory->tail, offset - tail_offset);
    } else {
        TRY(move_to(reader, offset, err));
        *text = view_after(bytes_view(&reader->text), offset - reader->offset);
    }
    return STATUS_OK;
}

enum status text_reader_read(struct text_reader *reader, uint64_t offset, char *out, size_t size,
                             struct error *err)
{
    assert(offset + size <= reader->trajectory.bytes);
    for (size_t done = 0; done < size;) {
        struct view text;
        TRY(text_at(reader, offset + done, &text, err));
        size_t count = text.size < size - done ? text.size : size - done;
        memcpy(out + done, text.data, count);
        done += count;
    }
    return STATUS_OK;
}

enum status text_reader_restore(struct text_reader *reader, char *out, size_t *size,
                                struct error *err)
{
    struct bytes *restored = &reader->restored;
    size_t done = 0;
    reader->recoder.encoding = reader->trajectory.reading.encoding;
    reader->recoder.restores = true;
    while (done < *size) {
        struct view text = view_after(bytes_view(restored), reader->restored_at);
        if (text.size) {
            size_t count = text.size < *size - done ? text.size : *size - done;
            memcpy(out + done, text.data, count);
            reader->restored_at += count;
            done += count;
            continue;
        }
        if (reader->recoded == reader->trajectory.bytes)
            break;
        TRY(text_at(reader, reader->recoded, &text, err));
        reader->recoded += text.size;
        restored->size = reader->restored_at = 0;
        TRY(recoder_convert(&reader->recoder, text, restored, err));
    }
    *size = done;
    return STATUS_OK;
}
