/* A list of frames as one safetensors file. The catalog alone gives its layout, so its size is
 * known before any frame is decoded. */
#pragma once

#include "store/frames/select/array_fields.h"

/* It lies in an arena, and ends with it. One thread at a time. */
struct frame_arrays;

/* Borrows the reader and the places, which must all be in the reader's snapshot. */
enum status frame_arrays_plan(struct frame_reader *reader, const struct frame_place *places,
                              size_t count, const struct array_field_choice *choice,
                              struct key_catalog *key_catalog, struct arena *arena,
                              struct frame_arrays **arrays, struct error *err);

uint64_t frame_arrays_size(const struct frame_arrays *arrays);

/* Writes the whole file to `out`, which is aligned for a double. Each frame is decoded once, and
 * idle cores share the work. */
enum status frame_arrays_write(struct frame_arrays *arrays, char *out, struct error *err);

/* Appends the file's next piece, which is its header or one frame's rows of one array, and sets
 * `ended` after the last. It takes little memory, but decodes a frame once for each array. `out`
 * must be empty. */
enum status frame_arrays_next(struct frame_arrays *arrays, struct bytes *out, bool *ended,
                              struct error *err);
