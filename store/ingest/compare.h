/* Tells whether a file holds what the store already has, without parsing it. */
#pragma once

#include "store/frames/trajectory.h"

enum likeness {
    LIKENESS_NONE,
    LIKENESS_PREFIX, /* the file starts with the trajectory's frames, and goes on otherwise */
    LIKENESS_SAME,
};

/* Compares the text of `fd`, which may be compressed, with the hashes of a trajectory's groups.
 * The trajectory need not be published. */
enum status compare_with_trajectory(struct txn *txn, const struct trajectory *trajectory, int fd,
                                    enum likeness *likeness, struct error *err);

/* False too if either cannot be read. */
bool compare_files(const char *path, const char *other_path);
