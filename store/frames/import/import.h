/* What an importer works with: its input, as lines or by offset, and the frame that it is filling.
 * For each frame it calls import_set_atoms(), sets what else it has, and calls import_emit(). */
#pragma once

#include "base/number_spell.h"
#include "store/core/warnings.h"
#include "store/frames/frame.h"
#include "store/frames/frame_limits.h"
#include "store/frames/import/importer.h"
#include "store/json/bulk_json.h"

#include <limits.h>

enum {
    IMPORT_BLOCK_BYTES = 256 << 10,
    IMPORT_MAX_LINE = 1 << 20,
    IMPORT_MAX_KEYS = 4000, /* and columns: with slabd's own, as many as XYZ may have */
    IMPORT_PADDING = NUMBER_SPELL_BYTES, /* zeros after text that numbers are read from */
};

struct import {
    const struct import_request *request;
    struct bytes *warnings;
    uint64_t frames; /* emitted so far */
    bool has_unknown_units;
    bool was_cut;

    /* The input, decompressed. */
    int fd;
    uint64_t size;
    struct text_stream *stream;
    uint64_t line;     /* the number of the last line taken */
    bool unterminated; /* that line had no newline */

    /* The frame being filled. The arena is reset when it is emitted. */
    struct frame frame;
    /* In place of its arrays, to save parsing and printing them: see import_take_text(). */
    const struct view *position_texts, *force_texts;
    struct arena arena;
    struct bulk_json json; /* for the value after import_add_key() */

    /* The rest is not for importers. */
    int unpacked;
    char unpacked_path[PATH_MAX];
    struct bytes block;
    struct bytes window;
    struct view rest;    /* of `window` */
    struct bytes arrays; /* struct atom_array */
    struct bytes keys;   /* struct view */
    struct bytes metadata;
    struct bytes text; /* not yet written */
    uint64_t written;
};

/* import_input.c */

/* The next line, without the blanks around it, and valid until the next call. At the end its data
 * is NULL. IMPORT_PADDING bytes after it can be read. */
enum status import_line(struct import *import, struct view *line, struct error *err);

/* Text less any byte-order mark and blanks at its start. */
struct view import_text_start(struct view start);

/* Moves past blanks and the number that follows them, which may be "nan" or "inf", and may be
 * followed by anything. False if there is none. `text` is padded as a line is. */
bool import_take_real(struct view *text, double *value);

/* Moves past a number as import_take_real() does, and gives a text of it that xyz_write() can copy:
 * its own if that is like "-12.5", and otherwise a new one in `room`. */
bool import_take_text(struct view *text, struct number_room *room, struct view *number);

/* For a file that ends inside `what`, at `line` or else 0. With allow_partial_tail and some whole
 * frames it is a warning, and the importer returns; otherwise it is an error. */
enum status import_cut(struct import *import, uint64_t line, const char *what, struct error *err);

/* The file's path without links, for a look at the files beside it. False if it has none. */
bool import_real_path(const struct import *import, char path[PATH_MAX]);

/* Opens the regular file whose path is `stem` and `suffix` for reading, or gives -1. It follows no
 * link, which might lead out of the data folders. */
int import_open_beside(struct view stem, const char *suffix);

/* Creates a temporary file, which the caller closes and removes. */
enum status import_create_scratch(const struct import *import, char path[PATH_MAX], int *fd,
                                  struct error *err);

/* import_frame.c. What is added must last until the frame is emitted. */

void import_begin_frame(struct import *import);

static inline bool import_has_forces(const struct import *import)
{
    return import->frame.forces || import->force_texts;
}

/* Each number is below ELEMENT_COUNT. The atoms are free, and their ids count from 0. */
enum status import_set_atoms(struct import *import, const int32_t *numbers, size_t natoms,
                             struct error *err);

/* Fixes an atom along the Cartesian axes in `axes`, of which bit 0 is x. */
void import_fix_atom(struct import *import, size_t atom, unsigned axes);

/* Fixes each atom along the cell vectors in its entry of `axes`. The frame has its cell. */
enum status import_fix_along_cell(struct import *import, const uint8_t *axes, struct error *err);

/* The array's name is changed as need be to make it a column's, and unlike any other. */
enum status import_add_array(struct import *import, struct atom_array array, struct error *err);

/* Starts a key of the metadata, whose value the caller then writes to `json`. While the name is
 * taken, `prefix` is put before it. */
enum status import_add_key(struct import *import, const char *prefix, struct view name,
                           struct error *err);
enum status import_add_reals(struct import *import, const char *name, const double *values,
                             size_t count, struct error *err); /* one is not a list */

/* Writes the frame, and begins the next. */
enum status import_emit(struct import *import, struct error *err);
enum status import_flush(struct import *import, struct error *err);
