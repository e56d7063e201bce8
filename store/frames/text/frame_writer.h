/* What the writers of all formats share. */
#pragma once

#include "base/arena.h"
#include "store/frames/frame.h"
#include "store/frames/read_options.h"

/* What a writer must know of the two formats to carry a frame's metadata over. */
struct key_rules {
    const struct read_options *options; /* that the frame was read with */
    /* Whether a key only describes the text that the frame came from. NULL if none does. */
    bool (*describes_source)(struct view key);
    bool (*is_reserved)(struct view key); /* by the format being written */
    const char *label_prefix;             /* for the labels' names in extended XYZ, or NULL */
    /* For extended XYZ, in place of an array that the frame lacks: [natoms][3] numbers as text,
     * each as base/number_spell.h bounds and pads it. Either may be NULL. */
    const struct view *position_texts, *force_texts;
};

/* What to do with a key of the frame's metadata. */
enum key_fate {
    FATE_KEPT,
    FATE_REPLACED, /* the writer says the same in its own way */
    FATE_RENAMED,  /* the target would misread it, so it gets the prefix below */
};

#define RENAMED_PREFIX "meta."

enum key_fate frame_writer_key_fate(struct view key, const struct frame *frame,
                                    const struct key_rules *rules);

/* Each as number_put_real() writes it, with a space between each two. */
void frame_writer_put_reals(struct bytes *out, const double *values, size_t count);

bool frame_writer_has_cell(const struct frame *frame);
