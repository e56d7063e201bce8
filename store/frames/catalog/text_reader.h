/* Gives back any range of a trajectory's original text, holding one frame of it at a time. */
#pragma once

#include "store/files/encoding.h"
#include "store/frames/catalog/frame_reader.h"

/* Start one as `{.frames = reader, .trajectory = trajectory}`. It is fastest when each read starts
 * where the last one ended. */
struct text_reader {
    struct frame_reader *frames;
    struct trajectory trajectory;
    struct bytes text; /* of the frame before `next_frame` */
    uint64_t offset;   /* of `text` */
    uint64_t next_frame;

    struct recoder recoder;
    uint64_t recoded;      /* how much of the text it has been given */
    struct bytes restored; /* from `restored_at` on, not yet read */
    size_t restored_at;
};

/* Copies what the trajectory views to `arena`, so that its frame reader may pause between reads. */
enum status text_reader_detach(struct text_reader *reader, struct arena *arena, struct error *err);

void text_reader_close(struct text_reader *reader);

/* The range must lie within the text. */
enum status text_reader_read(struct text_reader *reader, uint64_t offset, char *out, size_t size,
                             struct error *err);

/* Reads on from the start of the text, in the encoding that its file had. `size` is lowered to what
 * was read, which is 0 at the end. */
enum status text_reader_restore(struct text_reader *reader, char *out, size_t *size,
                                struct error *err);
