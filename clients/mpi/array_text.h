/* Turns a caller's arrays into extended XYZ, a chunk at a time. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "store/frames/frame.h"

/* Set the caller's part, as slabd_append_frames() describes it, in a zeroed one. */
struct array_text {
    size_t frames;
    size_t atoms;
    const int *numbers;
    const double *positions;
    const double *cells;
    const int *pbc;
    const double *energies;
    const double *forces;

    size_t next;
    struct frame frame;
    struct arena arena;
    struct bytes text;
};

/* The `next` of a text_source, whose context is a struct array_text. */
enum status array_text_next(void *context, struct view *part, struct error *err);
void array_text_close(struct array_text *arrays);
