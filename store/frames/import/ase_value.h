/* A value in one of ASE's files: JSON as Python writes it, or a NumPy array's bytes. */
#pragma once

#include "store/frames/import/import.h"

enum { ASE_MAX_RANK = 8 };

/* In C order. `kind` is 'f', 'i', 'u' or 'b', as in NumPy, or 0 for any other dtype. */
struct ase_array {
    char kind;
    size_t item_bytes;
    bool is_big_endian;
    size_t rank;
    uint64_t shape[ASE_MAX_RANK];
    size_t count;
    const char *bytes; /* NULL while they are not at hand */
};

/* Owns nothing. It is `array` if that has bytes, and otherwise `json`, which is padded as
 * import_take_real() needs. Its arrays may point into `blob`. */
struct ase_value {
    struct raw_json json;
    struct view blob;
    struct ase_array array;
    const struct view
        *texts; /* of the `text_count` numbers in `json`; NULL unless they are at hand */
    size_t text_count;
};

/* Copies Python's JSON into `arena` with padding, and with NaN and the infinities in
 * quotes, and checks it. */
enum status ase_json_parse(struct arena *arena, struct view text, struct raw_json *json,
                           struct error *err);

/* Only the copy with padding, for a caller that checks the text as it walks it. NULL if memory runs
 * out. */
const char *ase_json_copy(struct arena *arena, struct view text);

/* The member of an object with this name. False if there is none. */
bool ase_json_member(struct raw_json object, const char *name, struct raw_json *value);

/* Reads the list [shape, dtype, X], and gives the text from X on. */
enum status ase_array_describe(struct view list, struct ase_array *array, struct view *last,
                               struct error *err);

/* All its numbers in order, however they are nested, in `arena`. True is 1, and null is NaN.
 * STATUS_BAD_FILE if it holds anything else. */
enum status ase_value_reals(const struct ase_value *value, struct arena *arena, double **reals,
                            size_t *count, struct error *err);

/* If padded text starts with an array of numbers as ASE's JSON has them, moves past it and gives
 * them as import_take_text() does, in one pass that also checks it. */
bool ase_value_take_texts(struct view *text, struct arena *arena, struct ase_value *value);

/* Writes it to the import's `json`, with arrays as nested lists. */
enum status ase_value_write(const struct ase_value *value, struct import *import,
                            struct error *err);
