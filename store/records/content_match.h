/* Tells whether a file holds what the store already has. */
#pragma once

#include "store/frames/catalog/trajectory.h"

enum content_match {
    CONTENT_DIFFERS,
    CONTENT_PREFIX, /* the file starts with the trajectory's frames, and goes on otherwise */
    CONTENT_SAME,
};

/* Compares the text of `fd`, which may be compressed or of an imported kind, with the hashes of a
 * trajectory's groups. The trajectory need not be published. */
enum status content_match_trajectory(const struct store *store, struct txn *txn,
                                     const struct trajectory *trajectory, int fd,
                                     enum content_match *match, struct error *err);

/* False too if either cannot be read. */
bool content_match_files(const char *path, const char *other_path);
