/* What the text of an XYZ value means. A list's items are split at blanks, commas and brackets. */
#pragma once

#include "store/frames/formats/xyz/xyz_pairs.h"
#include "store/json/raw_json.h"

/* T, true, F or false, in any case. */
bool xyz_logical(struct view token, bool *value);

/* Each reads a list, and returns its length: 0 if it is longer than `most` or has any other item.
 * The numbers may be NaN or infinite, and 0 and 1 count as logicals. */
size_t xyz_numbers(struct view text, double *values, size_t most);
size_t xyz_logicals(struct view text, bool *values, size_t most);

bool xyz_all_finite(const double *values, size_t count);

/* xyz_numbers() of a pair's value. */
size_t xyz_pair_numbers(const struct xyz_pair *pair, double *values, size_t most);

/* Whether the first item of a list is a number or a logical. */
bool xyz_starts_with_typed(struct view text);

/* Reads nine numbers row by row, or six in Voigt order. As in ASE, a flat list under the very key
 * `stress` or `virial` goes column by column. */
bool xyz_tensor(const struct xyz_pair *pair, double tensor[9]);

/* The comment, and the pairs that are not taken, as a JSON object in `arena`. */
enum status xyz_metadata(const struct xyz_pairs *pairs, struct arena *arena,
                         struct raw_json *metadata, struct error *err);
