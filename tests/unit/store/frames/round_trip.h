/* Takes a text through the scan, the encoder and the decoder, as an ingest and a reader would. */
#pragma once

#include "store/frames/codec/group.h"
#include "store/frames/formats/frame_scan.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct round_trip {
    struct read_options options;
    bool allow_partial_tail;

    enum status status;
    struct error err; /* the fault on the lowest line */
    struct file_outline outline;
    struct frame *frames; /* [outline.frames] */
    size_t groups;
    size_t groups_as_text;
    size_t stored_bytes;
    struct view last_stored;
    struct hash last_key;
    struct arena arena;
};

/* Fails the test if a text is accepted but does not come back byte for byte (less a partial frame
 * that was dropped with a warning), or if the scan and the encoder disagree about it. */
void round_trip_run(struct round_trip *trip, struct view text);

/* The same, for a text that must be accepted. */
void round_trip_accept(struct round_trip *trip, struct view text);
void round_trip_close(struct round_trip *trip);

bool round_trip_warns(const struct round_trip *trip, const char *part);

/* The same numbers on every machine. */
uint64_t next_random(uint64_t *seed);

/* Appends frames of atoms that rattle about fixed sites, with forces, printed with `format`. */
void write_rattling_frames(struct bytes *out, size_t frames, size_t atoms, const char *format);
