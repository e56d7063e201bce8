/* What follows from a frame's arrays. */
#pragma once

#include "base/bytes.h"
#include "store/frames/elements.h"
#include "store/frames/frame.h"

/* The largest force norm over free components; without forces, the metadata's. False if the frame
 * has neither. */
bool frame_fmax(const struct frame *frame, double *fmax);

/* 0 unless the cell spans three dimensions. */
double frame_volume(const struct frame *frame);

/* Of the elements, and the positions and cell rounded to 0.001 angstrom, in any atom order. It is
 * stored, and it decides splits, so it must never change. */
uint64_t frame_structure_hash(const struct frame *frame);

/* How many atoms of each element. A zeroed one is empty. */
struct composition {
    size_t count;
    uint8_t numbers[ELEMENT_COUNT + 1]; /* the first `count` are the elements present */
    uint64_t atoms[ELEMENT_COUNT];      /* by atomic number */
};

void composition_add(struct composition *composition, int number, uint64_t atoms);
void composition_add_frame(struct composition *composition, const struct frame *frame);

/* Empties it, faster than zeroing would. */
void composition_clear(struct composition *composition);

enum { FORMULA_SIZE = ELEMENT_COUNT * 22 + 1 };

/* C, then H, then the rest alphabetically: "C2H6O". Returns `formula`. */
const char *composition_formula(const struct composition *composition, char formula[FORMULA_SIZE]);
